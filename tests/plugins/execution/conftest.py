import shutil
from pathlib import Path

import pytest
from attrs import evolve

from coach_plugins.execution import LockstepExecutor, limits
from coverage_coach import Launch, Message, Open, Scenario, Send
from coverage_coach.composing.composition import Composition


class Lines:
    """The puppet's grammar, as far as an executor needs one."""

    @staticmethod
    def encode(message, received, copy=0):
        return f"{message.kind}\n".encode()


class Puppeteer:
    def __init__(self, subject):
        self.subject = subject
        self.executor = LockstepExecutor(subject)

    @staticmethod
    def scenario(*steps, how="epoll", **launch):
        """Text is a line to send."""
        steps = [Send("a", Message(step)) if isinstance(step, str) else step for step in steps]
        return Scenario(Launch(arguments=tuple(how.split()), **launch), (Open("a"), *steps))

    def replay(self, *steps, binary=None, **launch):
        return self.executor.replay(self.scenario(*steps, **launch), binary)

    def search(self, *steps, **launch):
        return self.executor.search(self.scenario(*steps, **launch))

    @staticmethod
    def said(execution):
        return b"".join(reply.data for reply in execution.replies).decode().split()

    def ran(self, execution, text):
        """Whether the first line of the source that holds the text ran."""
        source = (self.subject.build.source_root / "puppet.c").read_text().splitlines()
        number = next(number for number, line in enumerate(source, 1) if text in line)
        line = next(line for line in self.subject.program.lines if line.number == number)
        return any(execution.coverage >> probe & 1 for probe in line.probes)


@pytest.fixture(scope="session")
def puppet_subject(tmp_path_factory):
    folder = tmp_path_factory.mktemp("puppet")
    shutil.copy(Path(__file__).with_name("puppet.c"), folder)
    # Not position-independent, as some distributions build by default.
    build = "cc -w -no-pie puppet.c -o puppet -ldl -lpthread"
    (folder / "coach.toml").write_text(f'protocol="mqtt"\nbuild="{build}"\nlaunch="puppet epoll"')
    subject = Composition(str(folder / "coach.toml")).subject(None, (), analyse=False)
    return evolve(subject, grammar=Lines)


@pytest.fixture
def puppeteer():
    return Puppeteer


@pytest.fixture
def puppet(puppet_subject):
    puppet = Puppeteer(puppet_subject)
    yield puppet
    puppet.executor.close()


@pytest.fixture(params=["search", "replay"])
def play(request, puppet, monkeypatch):
    monkeypatch.setattr(limits, "REPLAY", limits.SEARCH)
    return getattr(puppet, request.param)
