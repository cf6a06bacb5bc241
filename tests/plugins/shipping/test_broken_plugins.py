"""A broken plugin is named and set aside, unless the user asked for it."""

import shutil

import pytest

from coverage_coach import CoachError, Intervention, Settings
from coverage_coach.composing.composition import Composition, Request, describe_plugins
from coverage_coach.testing import make_bench, make_case, make_goal, toy_play, toy_subject


def hook(signature, body):
    return f"@hookimpl\ndef coach_{signature}:\n    {body}\n"


def classifier(body):
    return "classifier", hook("classify(case)", body)


def planner(arguments):
    return "planner", hook("plan(goal)", f"yield Intervention({arguments})")


def builder(steps):
    return "builder", hook("build(bench)", f"yield Candidate(Scenario(Launch(), {steps}))")


def exercise(composition, subject):
    goal, plugins = make_goal(subject), composition.plugins
    list(plugins.answers("coach_classify", case=make_case(subject)))
    list(plugins.answers("coach_plan", goal=goal))
    list(plugins.answers("coach_select", settings=Settings("toy"), subject=subject))
    for _, candidates in plugins.offers(Intervention("any", goal.deficit.id), make_bench(goal)):
        try:
            candidates.send(toy_play(next(candidates).scenario))
        except CoachError:
            if "broken" in composition.choice.only:
                raise


FINE = hook("classify(case)", "return []")


@pytest.mark.parametrize(
    ("plugin", "problem"),
    [
        (("classifier", "import absent"), "does not load: ModuleNotFoundError"),
        (("classifier", "sys.exit(3)"), "does not load: SystemExit"),
        (("classifier", "time.sleep(60)"), "does not load: it hung at stranger0.py"),
        (("classifier", "COACH_INTERFACE = 99\n" + FINE), "needs interface version 99"),
        (("classifier", "def coach_classify(case): pass"), "it has no hook"),
        (("classifier", hook("clasify(case)", "pass")), "unknown hook 'coach_clasify'"),
        (("classifier", hook("classify(guard)", "pass")), "guard"),
        (classifier("1 / 0"), "ZeroDivisionError at stranger0.py:7"),
        (classifier("raise CoachError('no')"), "coach_classify: no"),
        (classifier("while True: pass"), "it hung"),
        (classifier("return 'state'"), "returned one str"),
        (classifier("yield 7"), "type int as Evidence"),
        (classifier("yield Evidence('vibes', '', 1, 'x')"), "as a BlockerClass"),
        (classifier("yield Evidence(BlockerClass.SEED, '', 7, 'x')"), "weight 7"),
        (classifier("yield Evidence(BlockerClass.SEED, '', float('nan'), 'x')"), "weight nan"),
        (classifier("while 1: yield Evidence(BlockerClass.SEED, '', 1, 'x')"), "more than 10,000"),
        (planner("'x', 'another'"), "another deficit"),
        (planner("'x', goal.deficit.id, weight=-1"), "weight -1"),
        (planner("'x', goal.deficit.id, details={'a': object()}"), "not JSON serializable"),
        (("scope", hook("select()", "return [-1]")), "no index"),
        (("builder", hook("build()", "return 7")), "not iterable"),
        (("builder", hook("build()", "yield 7")), "as a Candidate"),
        (builder("('open',)"), "neither a built-in step nor a CustomStep"),
        (builder("(Wait(1.5),)"), "steps[0].seconds: expected a whole number"),
        (builder("(Signal('SIGNOPE'),)"), "unknown signal"),
        (builder("(Send('a', b'bytes'),)"), "malformed scenario"),
        (builder("(Send('a', Message('NOPE')),)"), "unknown kind"),
    ],
    ids=lambda value: value if isinstance(value, str) else value[0],
)
def test_each_kind_of_fault_is_named(install, monkeypatch, tmp_path, plugin, problem):
    Composition("mosquitto")  # The built-ins load with the usual patience.
    install(plugin[0], "broken", plugin[1])
    if problem.endswith(("hung", "stranger0.py")):
        monkeypatch.setenv("COACH_PATIENCE", "0.2")
    subject, told = toy_subject(tmp_path), {}
    composition = Composition("mosquitto", Request(), told.__setitem__)
    exercise(composition, subject)
    assert problem in told["broken"]
    assert [each.active for each in composition.describe() if each.name == "broken"] == [False]
    with pytest.raises(CoachError, match="cannot use the plugin 'broken'"):
        exercise(Composition("mosquitto", Request(only=["broken"])), subject)


def test_a_builder_that_has_long_worked_is_forgiven_one_hang(install, monkeypatch, tmp_path):
    Composition("mosquitto")
    install("builder", "slow", serving("any", "time.sleep(bench.notes.get('sleep', 0)); return"))
    monkeypatch.setenv("COACH_PATIENCE", "0.2")
    goal, told = make_goal(toy_subject(tmp_path)), {}
    plugins, bench = Composition("mosquitto", Request(), told.__setitem__).plugins, make_bench(goal)

    def attempt():
        ((_, candidates),) = plugins.offers(Intervention("any", goal.deficit.id), bench)
        list(candidates)

    for _ in range(150):
        attempt()
    bench.notes["sleep"] = 60
    for set_aside in (False, True):
        with pytest.raises(CoachError, match="it hung"):
            attempt()
        assert ("slow" in told) == set_aside


def test_in_a_clash_only_a_built_in_keeps_its_name(install):
    for kind, name in (("classifier", "seed"), ("classifier", "twin"), ("planner", "twin")):
        install(kind, name, FINE)
    found = describe_plugins("mosquitto", Request())
    named = [(p.distribution, p.active, "clash" in p.problem) for p in found if p.name == "seed"]
    assert sorted(named) == [("coverage-coach", True, False), ("stranger0", False, True)]
    assert [(p.active, "clash" in p.problem) for p in found if p.name == "twin"] == [(0, 1)] * 2
    with pytest.raises(CoachError, match="coverage-coach and stranger0 clash"):
        Composition("mosquitto", Request(only=["seed"]))


def test_a_broken_target_hides_no_other(install, coach):
    install("target", "aaa", "raise RuntimeError('oops')")
    assert "RuntimeError" in coach.refusal("run", "aaa")
    listed = {each["name"]: each for each in coach.json("plugins", "mosquitto@2.1.2")}
    assert listed["mosquitto"]["active"] and "oops" in listed["aaa"]["problem"]


def serving(kind, body):
    return (
        hook(
            "build(intervention, bench)",
            f"return made(bench) if intervention.kind == {kind!r} else None",
        )
        + f"def made(bench):\n    {body}\n    yield\n"
    )


OWN_SUBTYPES = """
@frozen
class Pings(CustomStep):
    kind = "pings"
    connection: str
    times: int

    def expand(self):
        return [Send(self.connection, Message("PINGREQ"))] * self.times

@frozen
class Ping(Intervention):
    times: int = 2

@hookimpl
def coach_classify(case):
    yield Evidence(BlockerClass.STATE, "shyness", 1, "It waits to be asked.")

@hookimpl
def coach_plan(goal):
    tried = {attempt.intervention.kind for attempt in goal.attempts}
    if len(goal.attempts) >= 2:
        yield Ping("ping", goal.deficit.id)
    else:
        kinds = {"sleep", "raise", "die"} - tried
        yield from (Intervention(kind, goal.deficit.id, weight=1 - len(kind) / 9) for kind in kinds)

@hookimpl
def coach_build(intervention, bench):
    if isinstance(intervention, Ping):
        opened, hello, closed = bench.corpus[0].scenario.steps
        steps = (opened, hello, Pings("a", intervention.times), closed)
        return [Candidate(evolve(bench.corpus[0].scenario, steps=steps))]
"""


def test_a_run_goes_on_and_outlives_its_plugins(
    install, coach, mosquitto, line_of, monkeypatch, tmp_path
):
    monkeypatch.setenv("COACH_PATIENCE", "2")
    install("planner", "own", OWN_SUBTYPES)
    install("classifier", "absent", "import absent")
    install("classifier", "raises", classifier("1 / 0")[1])
    install("builder", "sleeps", serving("sleep", "time.sleep(60)"))
    install("builder", "fails", serving("raise", "[][0]"))
    install("builder", "dies", serving("die", "os._exit(7)"))
    line = str(mosquitto.program.lines[line_of("handle__pingreq", "send__pingresp")])
    arguments = ("mosquitto", "--region", line, "--jobs", 1, "--executions", 400)
    (tmp_path / "coach.toml").write_text('plugins = ["own"]\nwithout = ["lower-rung"]')
    done = coach("run", *arguments)

    notes = "\n".join(coach.json("status")["notes"])
    for name, problem in {
        "absent": "it does not load",
        "raises": "coach_classify: ZeroDivisionError",
        "sleeps": "coach_build: it hung",
        "fails": "coach_build: IndexError",
        "dies": "it ended its worker with status 7",
    }.items():
        assert done.stderr.count(f"{name!r} is set aside: {problem}") == 1
        assert f"{name!r} was set aside: {problem}" in notes
        assert f"{name!r} was set aside" in done.stdout
    (accepted,) = (each for each in coach.ledger() if each["outcome"] == "accepted")
    assert accepted["intervention"] == "ping" and "own" in accepted["plugins"]

    by_hand = tmp_path / "by-hand.json"
    by_hand.write_text(
        '{"launch": {}, "steps": [{"step": "pings", "connection": "a", "times": 2}]}'
    )
    assert coach("replay", by_hand).stdout.count("PINGREQ") == 2
    other = ("--plugins", "own,raises")
    refusal = type(coach)(tmp_path / "other").refusal("diagnose", *arguments, *other)
    assert "cannot use the plugin 'raises'" in refusal

    shutil.rmtree(tmp_path / "site")
    assert coach.json("explain", line)[0]["subtype"] == "shyness"
    for command in (("deficits",), ("replay",), ("audit",), ("report", tmp_path / "page.html")):
        coach(*command)
