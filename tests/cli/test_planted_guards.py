"""Guards that no plugin has seen are diagnosed and closed."""

import re


def test_planted_guards_are_predicted_closed_and_confirmed(coach, planted_source):
    source = (planted_source / "src" / "signals.c").read_text().split("\n")
    marks = {
        f"src/signals.c:{number}": found[1]
        for number, text in enumerate(source, 1)
        if (found := re.search(r"sink\+\+; /\* (\w+):", text))
    }
    assert len(marks) == 10
    before = {path: path.stat().st_mtime_ns for path in planted_source.rglob("*")}
    regions = [word for place in marks for word in ("--region", place)]

    coach("run", "mosquitto", "--source", planted_source, "--budget", "3m", "--jobs", "1", *regions)

    notes = dict(zip(marks, coach.json("explain", *marks), strict=True))
    assert {place: note["confirmed"] for place, note in notes.items()} == marks
    assert sum(notes[place]["predicted"] == wanted for place, wanted in marks.items()) >= 9
    status = coach.json("status")
    assert status["stop_reason"] == "closed"
    assert sum(n for row in status["confusion"].values() for n in row.values()) == len(marks)
    decided = {f"{d['file']}:{d['line']}" for d in coach.ledger() if d["outcome"] != "rejected"}
    assert decided >= marks.keys()
    assert before == {path: path.stat().st_mtime_ns for path in planted_source.rglob("*")}
