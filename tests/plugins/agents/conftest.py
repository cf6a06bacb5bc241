import os
import shutil
from contextlib import contextmanager

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters


@pytest.fixture(scope="session")
def diagnosed(tmp_path_factory, coach_in, mosquitto):
    """A campaign with only its baseline covered, so that tests know what is open."""
    coach = coach_in(tmp_path_factory.mktemp("diagnosed") / "campaign")
    coach("diagnose", "mosquitto", "--budget", "0.1s", "--jobs", "1")
    return coach


@pytest.fixture(scope="session")
def fresh_campaign(diagnosed, tmp_path_factory, coach_in):
    def copy():
        folder = tmp_path_factory.mktemp("agent") / "campaign"
        return coach_in(shutil.copytree(diagnosed.campaign, folder))

    return copy


@pytest.fixture(scope="session")
def bad_qos(mosquitto, line_of):
    """FILE:LINE of the code that turns down a subscription at a QoS above 2."""
    guard = mosquitto.program.lines[line_of("handle__subscribe", "if(qos > 2)")]
    return f"{guard.file}:{guard.number + 1}"


@pytest.fixture(scope="session")
def subscribing():
    def scenario(qos):
        subscribe = {"kind": "SUBSCRIBE", "fields": {"filters": [{"topic": "t", "qos": qos}]}}
        sends = (
            {"step": "send", "connection": "a", "message": message}
            for message in ({"kind": "CONNECT", "fields": {"client_id": "a"}}, subscribe)
        )
        return {"steps": [{"step": "open", "connection": "a"}, *sends]}

    return scenario


class Agent:
    """The SDK's client, on `coach mcp` in a process of its own."""

    def __init__(self, coach, portal, client):
        self.coach, self.portal, self.client = coach, portal, client

    def result(self, tool, **arguments):
        return self.portal.call(self.client.call_tool, tool, arguments)

    def __call__(self, tool, **arguments):
        result = self.result(tool, **arguments)
        assert not result.is_error, result.content
        return result.structured_content or result.content[0].text

    def mistake(self, tool, **arguments):
        result = self.result(tool, **arguments)
        assert result.is_error, result.content
        return result.content[0].text


@pytest.fixture(scope="session")
def connect():
    @contextmanager
    def connected(coach, wrapper=()):
        program, *arguments = (*wrapper, *coach.command("mcp", "--author", "tester"))
        server = StdioServerParameters(command=program, args=arguments, env=dict(os.environ))
        with (
            start_blocking_portal() as portal,
            portal.wrap_async_context_manager(Client(server)) as client,
        ):
            yield Agent(coach, portal, client)

    return connected


@pytest.fixture(scope="package")
def agent(connect, fresh_campaign):
    """Shared. Only the test of the whole job has anything accepted."""
    with connect(fresh_campaign()) as connected:
        yield connected
