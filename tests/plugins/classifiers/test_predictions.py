"""Predictions for the real broker: from the source alone, from probes alone, and from both."""

import pytest
from attrs import evolve

from coverage_coach import BlockerClass, Case, Evidence, Origin, Source, in_baseline_harness
from coverage_coach.composing.composition import Composition
from coverage_coach.diagnosing.diagnosis import diagnose
from coverage_coach.interfaces.case import Observation

#: The clock counts probes, so that a slow machine changes nothing.
PROBES_A_SECOND, COLD_START = 1000, 10

#: The function, text of the line, the class and subtype, and words of the reason.
CASES = [
    ("handle__subscribe", "sub__add(", "grammar", "field", "message being handled"),
    ("handle__unsubscribe", "property__read_all", "seed", "opening", "handle__connect"),
    ("mosquitto_main_loop", "sub__tree_print", "harness", "signal", "SIGUSR2"),
    ("keepalive__check", "do_disconnect", "harness", "time", "clock"),
    ("handle__publish", "topic_mount = mosq", "environment", "config", "`mount_point`"),
    ("alias__add", "return MOSQ_ERR_NOMEM", "environment", "fault", "fails"),
    ("mosquitto_client_keepalive", "return client->", "environment", "module", "module"),
    ("handle__connack", "packet__read_byte", "environment", "peer", "bridge"),
]


def predict(subject, executor, seconds, corpus=None, extra=lambda case: []):
    composition, played = Composition("mosquitto"), []
    opening = corpus or subject.grammar.decode(subject.grammar.default_corpus()[0])
    start = in_baseline_harness(subject.target.baseline(), opening)

    def classify(case):
        given = composition.collect("coach_classify", Evidence, case=case)
        return [evidence for _, evidence in given] + extra(case)

    def play(scenario, watch):
        played.extend([scenario] * (1 if scenario.launch == start.launch else COLD_START))
        return executor.search(scenario, watch)

    baseline = executor.search(start).coverage
    return diagnose(
        subject, [start], baseline, classify, play, seconds, lambda: len(played) / PROBES_A_SECOND
    ).lines


@pytest.mark.parametrize("seconds", [0, 1])
def test_each_kind_of_cause_is_named(mosquitto, executor, line_of, seconds):
    lines = predict(mosquitto, executor, seconds)
    for function, text, prediction, subtype, words in CASES:
        blocker = lines[line_of(function, text)]
        assert (blocker.prediction, blocker.subtype) == (prediction, subtype), (text, blocker)
        assert words in blocker.reason
        assert blocker.needs and blocker.evidence[0].location


def test_a_class_is_relative_to_the_corpus(mosquitto, executor, line_of):
    grammar = mosquitto.grammar
    newer = next(each for each in grammar.openings() if each.fields.get("level") == 5)
    lines = predict(mosquitto, executor, 0, [newer])
    assert lines[line_of("handle__unsubscribe", "property__read_all")].prediction == "grammar"


def test_probes_alone_tell_four_classes_apart(mosquitto, executor, line_of):
    bare = evolve(mosquitto, program=mosquitto.reader.program(mosquitto.build))
    lines = predict(bare, executor, 1.2)
    for function, text, prediction in [
        ("handle__pingreq", "send__pingresp", "grammar"),
        ("handle__unsubscribe", "property__read_all", "seed"),
        ("db__message_delete_outgoing", "db__message_remove_from_inflight", "state"),
        ("mosquitto_main_loop", "sub__tree_print", "harness"),
    ]:
        blocker = lines[line_of(function, text)]
        assert blocker.prediction == prediction, (text, blocker)
        assert "probes alone" in blocker.reason
    assert lines[line_of("alias__add", "return MOSQ_ERR_NOMEM")].prediction == "unknown"


def test_another_classifier_can_overrule_the_built_in_ones(mosquitto, executor, line_of):
    def mine(case):
        applies = "if(allowed)" in case.text and case.arm.label == "true"
        return [Evidence(BlockerClass.STATE, "mine", 1, "I know better.")] * applies

    lines = predict(mosquitto, executor, 0, extra=mine)
    blocker = lines[line_of("handle__subscribe", "sub__add(")]
    assert (blocker.prediction, blocker.subtype, blocker.reason) == (
        "state",
        "mine",
        "I know better.",
    )


@pytest.mark.parametrize("source", Source)
def test_every_source_has_its_words(mosquitto, source):
    guard = mosquitto.program.guards[0]
    arm = evolve(mosquitto.program.arms[guard.arms[0]], origins=(Origin(source),))
    case = Case(mosquitto, guard, arm, "if (x)", Observation(), 0, {})
    ((_, evidence),) = Composition("mosquitto").collect("coach_classify", Evidence, case=case)
    assert evidence.subtype and evidence.reason and evidence.needs
