"""A restore that loses state is caught by replays from reset, in a running search and in `verify`."""

import pytest
from toy_simulators import LargeGrid, SmallGrid

import gxstore
from gxstore.engine import spot_check


class LossyRestore(LargeGrid):
    """Its states omit a bonus that starts after the steps that the initial check plays."""

    def reset(self):
        super().reset()
        self.bonus = 0

    def restore(self, state):
        super().restore(state)
        self.bonus = 0

    def step(self, action):
        reward, terminated = super().step(action)
        self.bonus += self.steps == 80
        return reward + self.bonus, terminated


def test_a_running_search_stops_at_a_lossy_restore():
    with pytest.raises(gxstore.MismatchError, match="does not replay from reset"):
        gxstore.run(LossyRestore, out="run", preset="thesis", frames="500k", workers=1)
    assert gxstore.open("run").status()["state"] == "failed"


def test_verify_reports_a_lossy_restore():
    gxstore.run(LossyRestore, out="run", frames="4k", workers=1)
    (problem,) = gxstore.verify("run", simulator=LossyRestore)
    assert "does not replay from reset" in problem.description


def test_spot_checks_take_under_one_percent_of_the_frames(monkeypatch):
    checkers = []
    advance = spot_check.SpotChecker.advance
    monkeypatch.setattr(
        spot_check.SpotChecker, "advance", lambda self: checkers.append(self) or advance(self)
    )
    gxstore.run(SmallGrid, out="run", frames="40k", workers=1)
    assert 0 < checkers[-1].step_count < 400
