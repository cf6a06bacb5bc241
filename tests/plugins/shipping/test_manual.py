"""The examples of docs/plugins.md."""

import re
from pathlib import Path

from coverage_coach import Blocker, BlockerClass
from coverage_coach.composing.composition import Composition, Request
from coverage_coach.composing.installed import HOOK_KINDS, KINDS
from coverage_coach.interfaces import hooks
from coverage_coach.testing import make_bench, make_goal, toy_subject

PAGE = (Path(__file__).parents[3] / "docs/plugins.md").read_text()
EXAMPLES = dict(re.findall(r"^### ([a-z_]+)\n.*?```python\n(.*?)```", PAGE, re.M | re.S))
HOOKS = [name for name in vars(hooks) if name.startswith("coach_")]


def test_each_hook_and_driver_has_an_example_that_loads(install):
    assert EXAMPLES.keys() == {*HOOKS, *KINDS, "command"} - {*HOOK_KINDS}
    for name, code in EXAMPLES.items():
        if name in HOOKS:
            install("observer", name, code)
        else:
            exec(code, {"__name__": name})
    active = {
        each.name for each in Composition("mosquitto", Request(HOOKS)).describe() if each.active
    }
    assert active >= {*HOOKS}


def test_its_builder_serves_its_planner(install, tmp_path):
    install("planner", "plans", EXAMPLES["coach_plan"])
    install("builder", "builds", EXAMPLES["coach_build"])
    plugins = Composition("mosquitto", Request(["plans", "builds"])).plugins
    goal = make_goal(toy_subject(tmp_path), blocker=Blocker(BlockerClass.HARNESS, "clients", 1, ""))
    ((_, (intervention,)),) = plugins.answers("coach_plan", goal=goal)
    ((_, (candidate,)),) = plugins.offers(intervention, make_bench(goal))
    assert [step.kind for step in candidate.scenario.steps] == ["open", "send", "close"] * 3
