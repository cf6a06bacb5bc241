"""A target that says what it cannot do."""

from coach_mosquitto import Mosquitto
from coverage_coach import Repair, Settings, Wait, open_campaign
from coverage_coach.running import run


def test_a_repair_that_the_target_cannot_run_is_skipped_with_its_reason(
    mosquitto, monkeypatch, tmp_path
):
    monkeypatch.setattr(Mosquitto, "cannot", {Repair.WAIT: "its clock is real"}, raising=False)
    source = (mosquitto.build.source_root / "src/keepalive.c").read_text().split("\n")
    number = next(n for n, text in enumerate(source, 1) if "MOSQ_ERR_KEEPALIVE" in text)
    regions = (f"src/keepalive.c:{number}",)
    result = run(Settings("mosquitto", tmp_path / "out", regions=regions, executions=1500, jobs=1))
    with open_campaign(tmp_path / "out") as campaign:
        decisions = [str(decision) for decision in campaign.decisions()]
        steps = {type(step) for entry in campaign.corpus() for step in entry.scenario.steps}
    assert any("the target cannot: let time pass, as its clock is real" in d for d in decisions)
    assert Wait not in steps
    assert result.open_lines == regions
