"""Seeds and merged configs, on the real broker."""

from math import inf

import pytest
from attrs import evolve

from coach_plugins.advice import Survey
from coach_plugins.advice.additions import Addition, peer_options
from coach_plugins.advice.merging import Merger
from coach_plugins.advice.plain import PlainValues
from coach_plugins.advice.seeds import MOST_MESSAGES, Seed, flattened
from coach_plugins.advice.trials import Trials
from coverage_coach import (
    PEER_PORT,
    File,
    Launch,
    Message,
    Open,
    Option,
    Scenario,
    Send,
    in_baseline_harness,
    open_campaign,
)

CONNECT = Message("CONNECT", {"client_id": "one"})
SUBSCRIBE = Message("SUBSCRIBE", {"filters": [{"topic": "t", "qos": 1}]})
PUBLISH = Message("PUBLISH", {"topic": "t", "qos": 1, "packet_id": 9})


def options(*lines):
    return tuple(Option(*line.split(" ", 1)) for line in lines)


@pytest.fixture(scope="module")
def trials(finished):
    with open_campaign(finished.campaign) as campaign:
        survey = Survey(campaign, campaign.subject(analyse=False))
        with campaign.lab(survey.subject) as lab:
            yield Trials(survey, lab)


BRIDGE = ("connection b", "topic # both")


@pytest.mark.parametrize(
    ("fit", "lines"),
    [
        (True, ["persistence true"]),
        (True, ["plugin modules/v5.so"]),
        (True, [*BRIDGE, f"address 127.0.0.1:{PEER_PORT + 1}"]),
        (False, [*BRIDGE, "addresses 127.0.0.1:1999"]),
        (False, [*BRIDGE, "address elsewhere.test"]),
        (False, ["listener 1884"]),
        (False, ["log_dest syslog"]),
        (False, ["user nobody"]),
        (False, ["persistence true", "persistence_location ../"]),
        (False, ["no_such_option 1"]),
    ],
)
def test_only_a_config_that_keeps_to_its_folder_is_advised(trials, mosquitto, fit, lines):
    seed = Seed(mosquitto.grammar.encode(CONNECT), "")
    assert bool(trials.lines(Addition(after=options(*lines)), [seed])) is fit


def test_an_odd_value_stays_only_where_no_plain_one_will_do(trials, mosquitto):
    grammar = mosquitto.grammar
    long = Message("PUBLISH", {"topic": "t", "qos": 1, "payload": "x" * 100})
    seed = Seed(b"".join(map(grammar.encode, (CONNECT, SUBSCRIBE, long))), "")
    odd = Addition(after=options("max_queued_messages 2147483647", "max_packet_size 1000000"))
    merger = Merger(trials, [seed], ignored=0)
    merger.addition = odd
    merger._hold(trials.lines(odd, [seed]))
    before = merger.lines
    merger.make_plain(PlainValues([]), deadline=inf)
    assert merger.addition.after == options("max_queued_messages 10", "max_packet_size 1000000")
    assert not before & ~merger.lines


def test_plain_values_are_of_the_kind_that_launches_use():
    values = PlainValues([Launch(options("name zqprobe", "name zqprobe", "name peer", "size 5"))])
    assert values.in_place_of(Option("name", "2147483647")) == [
        *options("name peer", "name example")
    ]
    assert values.in_place_of(Option("size", "zqprobe"))[:2] == [*options("size 5", "size 10")]
    assert values.in_place_of(Option("size", "#"))
    assert not any(values.in_place_of(Option("size", each)) for each in ("65535", "# 1", ""))


def test_an_addition_dials_only_where_nobody_listens(mosquitto):
    target, baseline = mosquitto.target, mosquitto.target.baseline()
    scope, bridge = options("per_listener_settings true"), options(*BRIDGE)
    launch = evolve(baseline, options=(*scope, *baseline.options, *bridge, Option("address", "x")))
    addition = Addition.of(launch, target, peer_options(target))
    assert addition == Addition(scope, (*bridge, Option("address", f"127.0.0.1:{PEER_PORT + 1}")))


def test_a_merge_can_keep_either_side_or_both():
    ours = Addition(after=options("a 1", "b 1"), files=(File("f", b"ours"),))
    theirs = Addition(after=options("b 2", "c 2"), files=(File("f", b"theirs"),))
    assert [(each.after, each.files) for each in ours.merged_with(theirs)] == [
        (options("a 1", "b 1", "c 2"), ours.files),
        (options("a 1", "b 2", "c 2"), theirs.files),
        (options("a 1", "b 1", "b 2", "c 2"), ours.files),
    ]


def test_two_clients_become_one_that_talks_to_itself(mosquitto):
    launch, other = mosquitto.target.baseline(), Message("CONNECT", {"client_id": "two"})
    steps = Open("x"), Send("x", CONNECT), Send("x", SUBSCRIBE)
    steps += Open("y"), Send("y", other), Send("y", PUBLISH)
    assert list(flattened(Scenario(launch, steps), launch, mosquitto.grammar)) == [
        in_baseline_harness(launch, messages)
        for messages in ([CONNECT, SUBSCRIBE], [other, PUBLISH], [CONNECT, SUBSCRIBE, PUBLISH])
    ]


def test_a_flood_is_no_seed(mosquitto):
    launch = mosquitto.target.baseline()
    flood = Scenario(launch, (Open("a"), Send("a", PUBLISH, times=MOST_MESSAGES + 1)))
    assert not list(flattened(flood, launch, mosquitto.grammar))


def test_a_seed_holds_the_value_that_an_echo_took(mosquitto, executor):
    echo = Message("PUBACK", {"packet_id": {"echo": "newest", "of": "PUBLISH"}})
    messages = [CONNECT, SUBSCRIBE, PUBLISH, PUBLISH, echo]
    scenario = in_baseline_harness(mosquitto.target.baseline(), messages)
    seed = Seed.of("", scenario, mosquitto.grammar, executor.search(scenario).replies)
    assert seed.data.endswith(b"\x40\x02\x00\x02")
