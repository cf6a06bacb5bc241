"""Each format is read back by a tool that its users would give it to."""

import json
import re
import sys
from collections import Counter
from contextlib import closing
from ipaddress import IPv4Address
from random import Random
from xml.etree import ElementTree

import pytest
from attrs import evolve

from coach_plugins.exporters import pcap
from coach_plugins.exporters.traffic import Traffic
from coverage_coach import Close, Message, Open, Scenario, Send, Source, Wait
from coverage_coach.composing.composition import Composition


def test_genhtml_finds_the_campaigns_totals(finished, mosquitto, tool, tmp_path):
    finished("export", "lcov", tmp_path / "a.info")
    options = ("--branch-coverage", "--no-source", "-o", tmp_path / "html")
    done = tool("genhtml", *options, tmp_path / "a.info", cwd=mosquitto.build.source_root)
    status = finished.json("status")
    for unit in ("lines", "branches"):
        assert "({covered} of {total} ".format(**status[unit]) + unit in done.stdout
    assert "WARNING" not in done.stderr


def test_gcovr_finds_the_campaigns_totals_in_cobertura(finished, tool, tmp_path):
    finished("export", "cobertura", tmp_path / "a.xml")
    root, status = ElementTree.parse(tmp_path / "a.xml").getroot(), finished.json("status")
    options = ("--cobertura-add-tracefile", tmp_path / "a.xml", "--json-summary", "-")
    done = tool(sys.executable, "-m", "gcovr", *options, cwd=root.findtext("sources/source"))
    summary = json.loads(done.stdout)
    for one, many in (("line", "lines"), ("branch", "branches")):
        expected = status[many]["covered"], status[many]["total"]
        assert (summary[f"{one}_covered"], summary[f"{one}_total"]) == expected
        assert (int(root.get(f"{many}-covered")), int(root.get(f"{many}-valid"))) == expected


def test_sarif_has_each_open_deficit_under_its_predicted_class(finished, tmp_path):
    finished("export", "sarif", tmp_path / "a.sarif")
    (run,) = json.loads((tmp_path / "a.sarif").read_text())["runs"]
    rules, deficits = run["tool"]["driver"]["rules"], finished.json("deficits")
    assert deficits
    for result, deficit in zip(run["results"], deficits, strict=True):
        assert rules[result["ruleIndex"]]["id"] == result["ruleId"] == deficit["predicted"]
        place = result["locations"][0]["physicalLocation"]
        assert place["artifactLocation"]["uri"] == deficit["file"]
        assert place["region"]["startLine"] == deficit["line"]
        assert result["partialFingerprints"] == {"deficit/v1": deficit["deficit"]}


def test_tshark_finds_no_fault_in_a_whole_campaigns_tcp(finished, tool, tmp_path):
    printed = finished("export", "pcap", tmp_path / "a.pcap").stdout
    checks = ("-o", "tcp.check_checksum:TRUE", "-o", "ip.check_checksum:TRUE")
    fields = ("eth.src", "tcp.checksum.status", "ip.checksum.status", "tcp.analysis.flags")
    columns = [word for field in fields for word in ("-e", field)]
    rows = tool("tshark", "-r", tmp_path / "a.pcap", *checks, "-T", "fields", *columns).stdout
    senders, verdicts = zip(*(row.split("\t", 1) for row in rows.splitlines()), strict=True)
    assert Counter(verdicts).keys() == {"1\t1\t"}
    count = int(re.match(r"Wrote ([\d,]+)", printed)[1].replace(",", ""))
    assert len(set(senders)) == count + 1 > 100


@pytest.mark.parametrize("name", ["a.pcap", "a.pcapng"])
def test_tshark_reads_a_conversation_as_it_was_played(mosquitto, executor, tool, tmp_path, name):
    large = {"topic": "t", "payload": "x" * 100_000}
    steps = (
        *(Open("a"), Send("a", Message("CONNECT", {"client_id": "a", "keepalive": 0}), split_at=3)),
        Send("a", Message("SUBSCRIBE", {"filters": [{"topic": "t"}]})),
        *(Wait(30), Open("b"), Send("b", Message("CONNECT", {"client_id": "b"}))),
        *(Send("b", Message("PUBLISH", large)), Close("b"), Send("b", Message("PINGREQ"))),
    )
    scenario = Scenario(mosquitto.target.baseline(), steps)
    traffic = Traffic("0" * 12, IPv4Address("127.1.0.1"), mosquitto.grammar)
    pcap.write_capture(tmp_path / name, [list(traffic.frames(scenario, executor.search(scenario)))])
    columns = ("-e", "frame.time_relative", "-e", "tcp.stream", "-e", "mqtt.msgtype")
    rows = tool("tshark", "-r", tmp_path / name, "-Y", "mqtt.msgtype", "-T", "fields", *columns)
    assert [
        tuple(int(float(cell)) for cell in row.split()) for row in rows.stdout.splitlines()
    ] == [
        *((0, 0, kind) for kind in (1, 2, 8, 9)),
        *((30, 1, kind) for kind in (1, 2, 3)),
        (30, 0, 3),
    ]


def test_a_wrapped_connection_is_captured_as_its_bare_messages():
    composition = Composition("mosquitto@2.1.2")
    subject = composition.subject(None, (), analyse=False)
    baseline, connect = subject.target.baseline(), Send("a", Message("CONNECT", {"client_id": "a"}))

    def captured(executor, options=(), framing=None):
        launch = evolve(baseline, options=(*baseline.options, *options))
        scenario = Scenario(launch, (Open("a", framing=framing), connect))
        execution = executor.search(scenario)
        frames = Traffic("0" * 12, IPv4Address("127.1.0.1"), subject.grammar).frames
        served = any(reply.data for reply in execution.replies)
        return list(frames(scenario, execution)) if served else None

    wrappings = set()
    with closing(composition.executor(subject)) as executor:
        bare = captured(executor)
        for seed in range(40):
            setup = subject.target.setup(Source.FRAMING, Random(seed), False)
            if wrapped := captured(executor, setup.options, setup.framing):
                # The handshake, the opening and its answer. Odd frames may end it early.
                assert wrapped[:5] == bare[:5]
                wrappings.add((bool(setup.framing.upgrade), bool(setup.framing.header)))
    assert wrappings >= {(True, False), (False, True)}
