"""A server that the board has no room for is refused, and none is measured in part."""

import pytest

from coach_plugins.execution import server
from coach_plugins.gcov.meter import GcovMeter
from coverage_coach import CoachError, Scenario


@pytest.mark.parametrize(
    ("spans", "words"),
    [([(0, 1 << 21)], "2,097,152 coverage counters"), ([(0, 1)] * 65537, "65,537 separate runs")],
)
def test_too_many_counters_are_refused(mosquitto, executor, monkeypatch, spans, words):
    monkeypatch.setattr(GcovMeter, "spans", property(lambda _: spans, lambda *_: None), False)
    with pytest.raises(CoachError, match=f"the server has {words}"):
        executor.replay(Scenario(mosquitto.target.baseline()))


def test_too_much_code_is_refused(mosquitto, executor, monkeypatch):
    code = property(lambda _: range((1 << 26) + 1), lambda *_: None)
    monkeypatch.setattr(server.Server, "code", code, False)
    with pytest.raises(CoachError, match="67,108,865 bytes of machine code"):
        executor.search(Scenario(mosquitto.target.baseline()))
