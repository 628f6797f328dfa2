"""Replays of logged nodes from reset, with no restore: the reference that restores are checked against."""

from collections.abc import Callable, Iterator
from typing import Any

from gxstore.engine.simulator_bundle import SimulatorBundle
from gxstore.errors import MismatchError
from gxstore.simulators.atari import Atari
from gxstore.simulators.check import serialize_cell
from gxstore.trajectories.tree import Tree

# Returns the unpacked state that the search has for a node, or None if it has none in memory.
type StateLookup = Callable[[int], bytes | None]


def replay_from_reset(
    bundle: SimulatorBundle, tree: Tree, node: int, get_state: StateLookup
) -> Iterator[None]:
    """Play the actions of `node` in a new environment, yielding after each step.

    Raises MismatchError if a node on the path has another score, the episode ends early, or the environment
    ends in another state than `get_state(node)`. Only the last comparison uses `bundle.simulator`.
    """
    environment = bundle.create_replay_environment()
    score = 0.0
    is_over = False
    for ancestor in tree.get_path(node):
        for action in tree.get_edge_actions(ancestor):
            if is_over:
                raise _create_error(ancestor, "the episode ends before its last action")
            reward, terminated, truncated = environment.step(action)
            score += reward
            is_over = terminated or truncated
            yield
        if score != tree.get_score(ancestor):
            raise _create_error(ancestor, f"it scores {score:.10g}, not {tree.get_score(ancestor):.10g}")
    if state := get_state(node):
        bundle.simulator.restore(state)
        if _get_observable_state(environment, bundle) != _get_observable_state(bundle.simulator, bundle):
            raise _create_error(node, "it ends in another state than the one that the search restores")


def _get_observable_state(environment: Any, bundle: SimulatorBundle) -> bytes | None:
    """Return what equal states share. Their serialised bytes can differ, as in Pitfall II's music clock."""
    if isinstance(bundle.simulator, Atari):
        return bytes(environment.ram() if isinstance(environment, Atari) else environment.observe())
    return serialize_cell(environment) if hasattr(environment, "cell") else None


def _create_error(node: int, difference: str) -> MismatchError:
    return MismatchError(
        f"Node {node} does not replay from reset: {difference}. Either the simulator has changed, or its "
        "clone() and restore() omit part of its state. Correct that, and start a new run."
    )
