"""`coach run` on the real broker, with a scripted endpoint on loopback for a model."""

import json
import os
import signal
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from coach_plugins.agents import llm
from coach_plugins.agents.settings import LlmSettings, key_from
from coverage_coach import (
    Attempt,
    CoachError,
    DeficitMaker,
    Goal,
    Intervention,
    Reason,
    Repair,
    Verdict,
)
from coverage_coach.composing.choice import Choice, make_settings

KEY = "key-for-this-test-only"
SILENCE = object()


def says(text=None, tokens=100, **calls):
    message = {"role": "assistant", "content": text}
    if calls:
        message["tool_calls"] = [
            {
                "id": f"call-{name}",
                "type": "function",
                "function": {"name": name, "arguments": a if type(a) is str else json.dumps(a)},
            }
            for name, a in calls.items()
        ]
    return 200, json.dumps({"choices": [{"message": message}], "usage": {"total_tokens": tokens}})


class Scripted(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        server.requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        server.headers.append(self.headers)
        answer = server.script.pop(0) if server.script else (400, '"the script has ended"')
        if answer is SILENCE:
            server.kept_waiting.set()
            server.closing.wait(60)
            return
        self.send_response(answer[0])
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After", "0.01")
        self.end_headers()
        self.wfile.write(answer[1].encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def endpoint():
    with ThreadingHTTPServer(("127.0.0.1", 0), Scripted) as server:
        server.script, server.requests, server.headers = [], [], []
        server.closing, server.kept_waiting = threading.Event(), threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture
def asking(endpoint, fresh_campaign, bad_qos):
    """Runs with the model as the only builder, on one region."""

    class Asking:
        coach = fresh_campaign()
        arguments = ("run", "mosquitto", "--plugins", "llm", "--region", bad_qos, "--jobs", "1")

        def variables(self, **settings):
            url = f"http://127.0.0.1:{endpoint.server_port}/v1"
            settings = {"url": url, "model": "m", "key": KEY, "after": 0} | settings
            named = {f"COACH_LLM_{name.upper()}": str(value) for name, value in settings.items()}
            return os.environ | named | {"OPENAI_API_KEY": "another-service", "no_proxy": "*"}

        def __call__(self, *script, status, **settings):
            endpoint.script += script
            done = self.coach(*self.arguments, status=status, env=self.variables(**settings))
            kept = (path for path in self.coach.campaign.rglob("*") if path.is_file())
            assert not [path for path in kept if KEY.encode() in path.read_bytes()]
            assert KEY not in done.stdout + done.stderr
            return [
                each["reason"]
                for each in self.coach.ledger()
                if each["intervention"] == llm.ASK_A_MODEL and "llm" in each["plugins"]
            ]

    return Asking()


def tool_results(request):
    return [message["content"] for message in request["messages"] if message["role"] == "tool"]


def test_a_model_recovers_from_mistakes_and_is_accepted(asking, endpoint, subscribing, bad_qos):
    escape = {"launch": {"variables": {"LD_PRELOAD": "x"}}}
    reasons = asking(
        (429, '{"error": {"message": "slow down"}}'),
        says(execute_scenario='{"scenario": {"steps": [', no_such_tool={}),
        says(f"My key is {KEY}.", submit_repair={"deficit": bad_qos, "scenario": escape}),
        says(get_file_coverage={"coverage_id": "campaign", "filename": bad_qos.split(":")[0]}),
        says(submit_repair={"deficit": bad_qos, "scenario": subscribing(3)}),
        status=0,
    )
    assert reasons[0].startswith("malformed: the arguments of execute_scenario: Invalid JSON")
    assert reasons[1].startswith("malformed: a scenario may not set LD_PRELOAD")
    assert reasons[2:] == ["reached: 3 of 3 replays, control missed"]

    limited, first, *_, last = endpoint.requests
    assert limited == first and len(first["tools"]) == 10
    assert "if(qos > 2){" in first["messages"][1]["content"]
    bad_json, unknown, refused, source = tool_results(last)
    assert "Invalid JSON" in bad_json and "no such tool" in unknown and "may not set" in refused
    assert "handle__subscribe" in source
    assert {headers["Authorization"] for headers in endpoint.headers} == {f"Bearer {KEY}"}
    assert "submit_repair" in (asking.coach.campaign / "conversations/1.jsonl").read_text()


def test_a_false_claim_of_success_changes_nothing(asking, endpoint, bad_qos):
    miss = {"steps": [{"step": "open", "connection": "a"}]}
    reasons = asking(
        says(submit_repair={"deficit": bad_qos, "scenario": miss}),
        says('{"outcome": "accepted"} The region is now covered.'),
        says("It is covered, I promise."),
        status=1,
        conversations=1,
        key="",
    )
    assert len(reasons) == 1 and reasons[0].startswith("did not reach: 1 candidate")
    assert len(endpoint.requests) == 3
    assert json.loads(tool_results(endpoint.requests[1])[0])["outcome"] == "rejected"
    assert not asking.coach.json("explain", bad_qos)[0]["covered"]
    assert "another-service" not in str([dict(headers) for headers in endpoint.headers])


def test_a_failing_endpoint_is_recorded_and_then_left_alone(asking, endpoint):
    reasons = asking(
        SILENCE,
        (200, "<html>not JSON"),
        (429, json.dumps({"error": {"message": f"no quota left for {KEY}"}})),
        status=1,
        timeout=1,
        retries=0,
    )
    causes = ("timed out after 1 s", "is not JSON", "no quota left for [key]")
    for reason, cause in zip(reasons, causes, strict=True):
        assert reason.startswith("the tool failed") and cause in reason
    assert len(endpoint.requests) == llm.MAX_FAILURES
    assert not list((asking.coach.campaign / "conversations").iterdir())


@pytest.mark.parametrize("cap", [{"turns": 2}, {"tokens": 45_000}])
def test_a_conversation_ends_at_its_cap(asking, endpoint, cap):
    asking(*[says(tokens=22_000, get_ledger={})] * 5, status=1, conversations=1, **cap)
    assert len(endpoint.requests) == 2


def descendants(pid):
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in children.read_text().split():
            yield Path("/proc", child)
            yield from descendants(child)


def test_the_broker_has_no_key_and_ctrl_c_does_not_wait(asking, endpoint, mosquitto):
    endpoint.script += says(execute_scenario={"scenario": {}}), SILENCE
    command = asking.coach.command(*asking.arguments)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, env=asking.variables(), text=True, **pipes) as run:
        assert endpoint.kept_waiting.wait(60)
        environments = [
            (process / "environ").read_bytes()
            for process in descendants(run.pid)
            if (process / "cmdline").read_text().startswith(mosquitto.build.search[0])
        ]
        run.send_signal(signal.SIGINT)
        # The pipe closes only when the relay and its children have gone too.
        output = run.communicate(timeout=30)[0]
    assert environments and not any(KEY.encode() in each for each in environments)
    assert "Stopped: interrupted" in output and "Traceback" not in output


def test_it_is_off_unless_configured(coach):
    assert "needs COACH_LLM_URL" in coach.refusal("run", "mosquitto", "--plugins", "llm")
    assert not coach.campaign.exists()
    assert [each["active"] for each in coach.json("plugins") if each["name"] == "llm"] == [False]


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"MODEL": " "}, "needs COACH_LLM_MODEL"),
        ({"URL": "127.0.0.1:8080"}, "must be an address"),
        ({"URL": "http://127.0.0.1:port"}, "must be an address"),
        ({"URL": f"http://me:{KEY}@127.0.0.1/v1"}, "cannot hold a login"),
        ({"TURNS": "many"}, "COACH_LLM_TURNS: expected a whole number"),
        ({"TOKENS": "0"}, "tokens must be at least 1"),
        ({"API_KEY": KEY}, "unknown variable COACH_LLM_API_KEY"),
        ({"KEY": f"{KEY}\nmore"}, "a key cannot have"),
    ],
)
def test_bad_settings_are_named(variables, message):
    given = {"URL": "http://127.0.0.1/v1", "MODEL": "m"} | variables
    named = {f"COACH_LLM_{name}": value for name, value in given.items()}
    with pytest.raises(CoachError, match=message) as raised:
        make_settings("llm", LlmSettings, Choice(variables=named).given("llm", LlmSettings))
        key_from(named)
    assert KEY not in str(raised.value)


def test_the_model_is_asked_only_when_the_others_are_exhausted(mosquitto):
    settings = LlmSettings("http://127.0.0.1/v1", "m")
    deficit = DeficitMaker(mosquitto).for_line(0)

    def failed(kind, reason=Reason.DID_NOT_REACH):
        return Attempt(Intervention(kind, deficit.id), Verdict(deficit.id, reason, ""))

    def asks(attempts, untried=()):
        return bool(
            list(llm.coach_plan(Goal(mosquitto, deficit, None, attempts, untried), settings))
        )

    once = [failed(kind) for kind in list(Repair)[:12]]
    assert not asks([]) and not asks(once)
    assert asks(once * 2)
    assert not asks(once * 2, [Intervention(Repair.EXPLORE, deficit.id)])
    assert not asks([*once * 2, failed(llm.ASK_A_MODEL)])
    assert asks([*once * 2, failed(llm.ASK_A_MODEL, Reason.TOOL_FAILED)])
