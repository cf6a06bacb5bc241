"""The adapter on the real broker, through the command line and the public interface alone."""

import json
import shutil
import subprocess
import sys
from random import Random

import pytest
from attrs import evolve
from coach_aedes import Aedes

from coverage_coach import (
    CoachError,
    Ending,
    File,
    Hints,
    Message,
    Open,
    Option,
    Scenario,
    Send,
    open_campaign,
)

CONNECT = (Open("a"), Send("a", Message("CONNECT", {"client_id": "a"})))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("aedes") / "campaign"
    for command, executions in (("diagnose", "400"), ("run", "60")):
        options = ("--executions", executions, "--jobs", "1", "--campaign", folder)
        subprocess.run(
            (sys.executable, "-m", "coverage_coach", command, "aedes", *options), check=True
        )
    return folder


@pytest.fixture(scope="module")
def lab(folder):
    with open_campaign(folder) as campaign:
        lab = campaign.lab(campaign.subject())
    with lab:
        yield lab


def place_of(subject, file, text):
    lines = (subject.build.source_root / file).read_text().split("\n")
    return f"{file}:{next(number for number, line in enumerate(lines, 1) if text in line)}"


def test_a_run_closes_deficits_with_diagnoses_from_probes(folder, lab):
    place = place_of(lab.subject, "lib/handlers/index.js", "handlePublish(client")
    with open_campaign(folder) as campaign:
        status, (answer,) = campaign.status(), campaign.explain([place])
    assert status["lines"]["covered"] > status["lines"]["baseline"] + 30
    assert (answer["covered"], answer["predicted"]) == (True, "grammar")
    assert "probes alone" in answer["reason"]


def test_both_ways_of_a_branch_are_told_apart(lab):
    subject, program = lab.subject, lab.subject.program
    (guard,) = (g for g in program.guards if g.condition == "topic.indexOf('#') > -1")

    def arms_taken(*topics):
        sends = (Send("a", Message("PUBLISH", {"topic": topic})) for topic in topics)
        (execution,) = lab.replay([Scenario(subject.target.baseline(), (*CONNECT, *sends))])
        arms = (program.arms[arm] for arm in guard.arms)
        return {arm.label for arm in arms if execution.coverage >> arm.probe & 1}

    assert arms_taken() == set()
    assert (arms_taken("a"), arms_taken("#")) == ({"false"}, {"true"})
    assert arms_taken("a", "#") == {"false", "true"}


def test_the_warm_search_sees_what_a_new_process_does(lab):
    rng, subject = Random(1), lab.subject
    talks = (tuple(subject.grammar.conversation(rng, Hints())) for _ in range(4))
    scenarios = [Scenario(subject.target.baseline(), steps) for steps in talks]
    searched, replayed = list(lab.search(scenarios)), list(lab.replay(scenarios))
    assert {execution.ending for execution in searched + replayed} == {Ending.FINISHED}
    assert [each.coverage for each in searched] == [each.coverage for each in replayed]


def test_options_are_learned_and_rules_are_obeyed(lab):
    assert {"queueLimit", "keepaliveLimit"} <= set(lab.subject.build.option_names)
    rules = File("r", json.dumps({"authenticate": {"refuse": [""], "code": 4}}).encode())
    launch = evolve(lab.subject.target.baseline(), options=(Option("rules", "r"),), files=(rules,))
    (execution,) = lab.replay([Scenario(launch, CONNECT)])
    assert execution.replies[0].data == b"\x20\x02\x00\x04"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_users_options_keep_their_types(tmp_path, encoding):
    settings = {"queueLimit": 3, "id": "7", "trustProxy": True}
    (tmp_path / "options.json").write_text(json.dumps(settings), encoding)
    (file,) = Aedes().config_files(Aedes().read_config(tmp_path / "options.json").options)
    assert json.loads(file.data) == settings


def test_bad_source_is_refused(lab, tmp_path):
    with pytest.raises(CoachError, match="is not aedes's source"):
        Aedes().build(tmp_path, ())
    copy = shutil.copytree(lab.subject.build.source_root, tmp_path / "aedes")
    assert Aedes().build(copy, ()) == lab.subject.build
    (copy / "lib/write.js").write_text("function (")
    with pytest.raises(CoachError, match="SyntaxError"):
        Aedes().build(copy, ())
