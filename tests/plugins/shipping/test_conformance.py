"""The built-in plugins run the suites that anyone else's do."""

from pathlib import Path

import pytest

from coverage_coach import BlockerClass, Intervention, Repair, open_campaign, testing
from coverage_coach.composing.composition import Composition
from coverage_coach.composing.installed import installed


def each_built_in(kind, *but):
    """Runs a suite once for each built-in plugin of a kind."""
    names = [each.name for each in installed(kind) if each.built_in and each.name not in but]

    @pytest.fixture(autouse=True, params=names)
    def named(self, request):
        self.name = request.param

    return named


class OnTheBroker:
    @pytest.fixture
    def subject(self, mosquitto):
        return mosquitto


class TestClassifiers(OnTheBroker, testing.ClassifierSuite):
    named = each_built_in("classifier")


class TestPlanners(OnTheBroker, testing.PlannerSuite):
    named = each_built_in("planner")


class TestBuilders(OnTheBroker, testing.BuilderSuite):
    named = each_built_in("builder", "llm", "lower-rung")
    kinds = tuple(each for each in Repair if each is not Repair.LOWER)


class TestTheLowerRungBuilder(testing.BuilderSuite):
    name = "lower-rung"

    @pytest.fixture
    def interventions(self, subject):
        goal = testing.make_goal(subject)
        rungs = (BlockerClass.GRAMMAR, BlockerClass.STATE)
        aim = {"regions": [goal.deficit.probes], "weights": [1]}
        details = ({"rung": rung.value, **aim} for rung in rungs)
        return [(goal, Intervention(Repair.LOWER, goal.deficit.id, details=d)) for d in details]


class TestTheLlmPlanner(testing.PlannerSuite):
    """Its builder needs a worker and an endpoint, and has tests of its own."""

    kind, name = "builder", "llm"
    settings = frozendict({"url": "http://127.0.0.1/v1", "model": "m", "after": 0})


class TestFileImporter(OnTheBroker, testing.ImporterSuite):
    name = "files"
    samples = frozendict({"ping.raw": bytes.fromhex("100d00044d5154540402003c000161c000")})


class TestScopes(testing.ScopeSuite):
    named = each_built_in("scope")


class TestObservers(testing.ObserverSuite):
    named = each_built_in("observer")


class TestTargets(testing.TargetSuite):
    named = each_built_in("target", "coach.toml")


class TestDescribedTarget(testing.TargetSuite):
    name = str(Path(__file__).parents[1] / "described/relay/coach.toml")


class TestProtocols(testing.ProtocolSuite):
    named = each_built_in("protocol")


class OnPython:
    @pytest.fixture
    def subject(self):
        return Composition("amqtt").subject(None, (), analyse=False)


class TestGcov(OnTheBroker, testing.ReaderSuite):
    name = "gcov"


class TestCoveragePy(OnPython, testing.ReaderSuite):
    name = "coveragepy"


class TestGimple(OnTheBroker, testing.AnalyserSuite):
    name = "gimple"


class TestPythonSyntax(OnPython, testing.AnalyserSuite):
    name = "python-syntax"


class TestExecutors(OnTheBroker, testing.ExecutorSuite):
    named = each_built_in("executor")


class TestExporters(testing.ExporterSuite):
    named = each_built_in("exporter")

    @pytest.fixture(scope="class")
    @classmethod
    def folder(cls, coach_in, tmp_path_factory, mosquitto):
        """Some exporters play the corpus, which the toy cannot."""
        coach = coach_in(tmp_path_factory.mktemp("small") / "campaign")
        coach("run", "mosquitto", "--executions", 100, "--jobs", 1, "--without", "report")
        return coach.campaign

    @pytest.fixture
    def campaign(self, folder):
        with open_campaign(folder) as opened:
            yield opened
