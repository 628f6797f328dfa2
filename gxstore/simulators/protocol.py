"""The interface of a simulator."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol, runtime_checkable

# (reward, terminated, truncated)
type StepResult = tuple[float, bool, bool]


@runtime_checkable
class Simulator(Protocol):
    """The same actions from the same state must always give the same rewards and states."""

    @property
    def actions(self) -> Sequence[str]:
        """The name of each action."""

    def reset(self) -> None:
        """Restore the start state."""

    def step(self, action: int) -> StepResult:
        """Apply an action. Return the reward, terminated and truncated, as Gymnasium defines them."""

    def clone(self) -> bytes:
        """Return the current state."""

    def restore(self, state: bytes) -> None:
        """Restore a state that `clone` returned."""


SimulatorFactory = Callable[[], Simulator]


def play_actions(simulator: Simulator, actions: Iterable[int], score: float = 0.0) -> float:
    """Apply `actions`, and return `score` plus their rewards."""
    for action in actions:
        score += simulator.step(action)[0]
    return score
