"""Guards that no plugin has seen are diagnosed and closed."""

from ..benchmarks.bugs.planting import guard_marks

#: One of each kind is closed too. The rest are only predicted, which takes no search.
CLOSED = {
    "grammar: magic value",
    "grammar: string",
    "seed: magic value",
    "state: counter in a static",
    "state: set by one packet and read by another",
    "harness: several clients",
    "harness: elapsed time",
    "environment: option in a global",
    "environment: variable",
    "environment: a file exists",
    "grammar: number of levels",
    "grammar: number in a text",
}


def test_planted_guards_are_predicted_closed_and_confirmed(coach, planted_source):
    marks = guard_marks(planted_source)
    chosen = {place: mark.partition(":")[0] for place, mark in marks.items() if mark in CLOSED}
    assert (len(marks), len(chosen)) == (76, len(CLOSED))
    before = {path: path.stat().st_mtime_ns for path in planted_source.rglob("*")}
    regions = [word for place in chosen for word in ("--region", place)]

    # As many executions as three minutes hold, on a machine of any speed.
    budget = ("--executions", "100000", "--jobs", "1")
    coach("run", "mosquitto", "--source", planted_source, *budget, *regions)

    notes = dict(zip(marks, coach.json("explain", *marks), strict=True))
    predicted = {mark: notes[place]["predicted"] for place, mark in marks.items()}
    wrong = {mark: said for mark, said in predicted.items() if not mark.startswith(said)}
    assert len(wrong) <= 8, wrong
    assert "unreachable" not in predicted.values()
    assert {place: notes[place]["confirmed"] for place in chosen} == chosen
    status = coach.json("status")
    assert status["stop_reason"] == "closed"
    assert sum(n for row in status["confusion"].values() for n in row.values()) == len(chosen)
    decided = {f"{d['file']}:{d['line']}" for d in coach.ledger() if d["outcome"] != "rejected"}
    assert decided >= chosen.keys()
    assert before == {path: path.stat().st_mtime_ns for path in planted_source.rglob("*")}
