"""The check, before a resume or a fork, that the user's code still behaves as the run's log records."""

import json
import random
import time
from contextlib import suppress
from importlib import metadata

from gxstore.engine.algorithm import AlgorithmSpec
from gxstore.engine.projection import Projection, load_snapshot
from gxstore.engine.reexecution import Reexecution, ReexecutionEnded
from gxstore.engine.restorer import StateRestorer
from gxstore.engine.simulator_bundle import SimulatorBundle
from gxstore.errors import MismatchError
from gxstore.schemas.events.engine import ProcessStarted
from gxstore.store.reader import Commit
from gxstore.trajectories.tree import read_tree

# The first transactions of the log, and those after its snapshot, are executed again,
# up to these limits. One task may take TASK_SECONDS.
REEXECUTED_TASKS = 100
REEXECUTION_SECONDS = 1.0
TASK_SECONDS = 10.0
# Nodes are replayed for REPLAY_SECONDS, plus this fraction of the run's own time.
REPLAY_SECONDS = 2.0
REPLAY_TIME_FRACTION = 0.01


def check_behavior(spec: AlgorithmSpec, commit: Commit, bundle: SimulatorBundle) -> bool:
    """Raise MismatchError if `bundle` contradicts the log. Return whether the stored states are still valid.

    An Atari emulator is identified by its version and ROM, so it is checked only along with user code.
    """
    if (bundle.identity and not bundle.code) or not commit.manifest.position.events:
        return True
    try:
        are_states_valid = _replay_nodes(spec, commit, bundle)
        _reexecute_transactions(spec, commit, bundle, Projection(spec, commit.manifest, bundle.code))
        if projection := load_snapshot(spec, commit, bundle.code):
            _reexecute_transactions(spec, commit, bundle, projection)
    except MismatchError as error:
        cause = str(error).partition(". ")[0]
        raise MismatchError(
            f"The simulator or a function behaves differently from the one that made {commit.directory}: "
            f"{cause[0].lower()}{cause[1:]}. Nothing was written. "
            "Restore the earlier code, or start a new run."
        ) from None
    return are_states_valid


def _replay_nodes(spec: AlgorithmSpec, commit: Commit, bundle: SimulatorBundle) -> bool:
    """Replay the best node, then the others in a shuffled order, comparing scores, cells and states."""
    tree = read_tree(commit)
    if not tree.results:
        return True
    restorer = StateRestorer(commit, bundle, tree, use_stored_states=bool(bundle.identity))
    epochs = [spec.settings.load(epoch.settings) for epoch in commit.manifest.origins]
    epochs.append(spec.settings.load(commit.manifest.settings))
    check_node = spec.create_node_check and spec.create_node_check(epochs, bundle.simulator)
    deadline = time.monotonic() + REPLAY_SECONDS + REPLAY_TIME_FRACTION * commit.manifest.position.seconds
    nodes = [tree.get_best_node(), *random.Random(0).sample(tree.results, len(tree.results))]
    are_states_valid = True
    for count, node in enumerate(nodes):
        is_over = restorer.restore_node(node)
        if check_node:
            check_node(tree, node, is_over)
        # Reading a stored state decodes its whole chunk, and a change of layout shows in nearly all of them.
        if count < 32 and not bundle.identity and (state := restorer.get_stored_state(node)):
            are_states_valid &= state == bundle.simulator.clone()
        if time.monotonic() > deadline:
            break
    return are_states_valid


def _reexecute_transactions(
    spec: AlgorithmSpec, commit: Commit, bundle: SimulatorBundle, projection: Projection
) -> None:
    """Execute the logged transactions that follow the position of `projection`, up to the limits."""
    if projection.events == commit.manifest.position.events:
        return
    max_merged = projection.algorithm.merged + REEXECUTED_TASKS
    first_invocation = next(event for event in commit.read_events() if isinstance(event, ProcessStarted))
    versions = json.loads(first_invocation.versions)
    # With another torch, for example, a network's outputs may differ although the user's code does not.
    if any(versions.get(name) != metadata.version(name) for name in projection.settings.get_packages()):
        return
    reexecution = Reexecution(spec, commit, projection, bundle)
    start_time = time.monotonic()
    with suppress(ReexecutionEnded):
        while (
            projection.events < commit.manifest.position.events
            and projection.algorithm.merged < max_merged
            and time.monotonic() < start_time + REEXECUTION_SECONDS
        ):
            reexecution.check_transaction(start_time + TASK_SECONDS)
