"""Verification of a run: files against hashes, the log against the digest, nodes against the simulator."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gxstore.engine.projection import Projection, load_snapshot, replay_events
from gxstore.engine.reset_replay import replay_from_reset
from gxstore.engine.restorer import StateRestorer
from gxstore.engine.simulator_bundle import SimulatorBundle, create_bundle
from gxstore.errors import DamageError, MismatchError
from gxstore.progress import Progress, ProgressCallback, ignore_progress, track_progress
from gxstore.runs.registry import get_algorithm
from gxstore.runs.run import PathArgument
from gxstore.schemas.manifest import CHUNK_ROWS, Manifest
from gxstore.simulators.atari import Atari
from gxstore.simulators.check import serialize_cell
from gxstore.simulators.protocol import Simulator
from gxstore.simulators.user_code import Code
from gxstore.store import chunks, files, manifests, reader
from gxstore.store.writer import get_file_hashes
from gxstore.trajectories.tree import Tree, read_tree

SAMPLED_NODES = 2_000
# The budget for replays from reset, besides the best node's: a fraction of the run's frames, within bounds.
RESET_REPLAY_FRACTION = 0.25
MIN_RESET_REPLAY_STEPS = 5_000
MAX_RESET_REPLAY_STEPS = 50_000
# The cost in steps of creating an environment, by whether it is an Atari game.
RESET_COST_STEPS = {True: 600, False: 50}


class Problem(NamedTuple):
    # The relative path of the corrupt file, if there is one.
    path: str | None
    description: str


def verify(
    folder: PathArgument,
    *,
    all_nodes: bool = False,
    simulator: Code | None = None,
    watcher: ProgressCallback = ignore_progress,
) -> list[Problem]:
    """Return the problems of a run, which may be live.

    SAMPLED_NODES evenly spaced nodes are replayed from their parents, or all nodes with `all_nodes`.
    """
    path = Path(folder)
    while True:
        manifest, corrupt_copies = manifests.read_newest_manifest(path)
        problems = [Problem(copy, f"{copy} is damaged or missing") for copy in corrupt_copies]
        problems += _check_files(path, manifest)
        if not problems:
            break
        if manifests.read_newest_manifest(path)[0].commit == manifest.commit:
            return problems
    commit = reader.open_commit(path)
    return [*_check_fold(commit, watcher), *_check_replays(commit, simulator, all_nodes, watcher)]


def _check_files(directory: Path, manifest: Manifest) -> Iterator[Problem]:
    for path, expected in get_file_hashes(manifest).items():
        try:
            files.read_verified(directory, path, expected, manifest.id)
        except DamageError as error:
            yield Problem(path, error.problem)
    array = manifest.states
    metadata_path = directory / chunks.METADATA
    if array.rows and not (
        metadata_path.is_file()
        and chunks.is_metadata_valid(metadata_path.read_bytes(), array.rows, array.width, manifest.id)
    ):
        yield Problem(chunks.METADATA, f"{chunks.METADATA} is damaged or missing")


def _check_fold(commit: reader.Commit, progress_callback: ProgressCallback) -> Iterator[Problem]:
    """Fold the whole log with the built-in components. A snapshot of other versions is not a problem."""
    manifest = commit.manifest
    spec = get_algorithm(manifest)
    projection = Projection(spec, manifest, code={})
    if manifest.snapshot and (restored := load_snapshot(spec, commit, code={})):
        replay_events(projection, commit, restored.rows, progress_callback)
        if (restored.get_position(), restored.algorithm.to_snapshot()) != (
            projection.get_position(),
            projection.algorithm.to_snapshot(),
        ):
            path = manifest.snapshot.get_path(next(iter(manifest.snapshot.tables)))
            yield Problem(path, "the snapshot differs from the fold of the log")
    replay_events(projection, commit, manifest.position.rows, progress_callback)
    if projection.get_position() != manifest.position or (
        manifest.figures and projection.algorithm.get_metrics() != manifest.figures
    ):
        yield Problem(manifests.MANIFEST, "the manifest's digest or metrics differ from the fold of the log")


def _check_replays(
    commit: reader.Commit, simulator: Code | None, all_nodes: bool, progress_callback: ProgressCallback
) -> Iterator[Problem]:
    bundle = create_bundle(get_algorithm(commit.manifest).settings.load(commit.manifest.settings), simulator)
    tree = read_tree(commit)
    if not tree.results:
        return
    try:
        _replay_from_reset(commit, bundle, tree, all_nodes, progress_callback)
        node_count = len(tree) if all_nodes else min(len(tree), SAMPLED_NODES)
        nodes = np.linspace(0, len(tree) - 1, node_count).round().astype(int).tolist()
        yield from _check_nodes(commit, bundle, tree, nodes, progress_callback)
    except MismatchError as error:
        yield Problem(None, str(error))


def _replay_from_reset(
    commit: reader.Commit,
    bundle: SimulatorBundle,
    tree: Tree,
    all_nodes: bool,
    progress_callback: ProgressCallback,
) -> None:
    """Replay the best, the worst and the deepest node, then random leaves."""
    run_steps = commit.manifest.figures["frames"] // commit.manifest.settings["frame_skip"]
    budget = run_steps if all_nodes else min(RESET_REPLAY_FRACTION * run_steps, MAX_RESET_REPLAY_STEPS)
    budget = max(int(budget), MIN_RESET_REPLAY_STEPS)
    leaves = np.setdiff1d(np.arange(len(tree)), tree.parents)
    extremes = [tree.get_best_node(), int(tree.scores.argmin()), int(tree.depths.argmax())]
    restorer = StateRestorer(commit, bundle, tree)

    def get_restored_state(node: int) -> bytes:
        restorer.restore_node(node)
        return bundle.simulator.clone()

    step_count = 0
    for node in dict.fromkeys([*extremes, *np.random.default_rng(0).permutation(leaves).tolist()]):
        if step_count >= budget and node not in extremes:
            return
        for _ in replay_from_reset(bundle, tree, node, get_restored_state):
            step_count += 1
            if step_count % 256 == 0:
                progress_callback(Progress("Replaying from reset", step_count, max(budget, step_count)))
        step_count += RESET_COST_STEPS[isinstance(bundle.simulator, Atari)]


def _check_nodes(
    commit: reader.Commit,
    bundle: SimulatorBundle,
    tree: Tree,
    nodes: list[int],
    progress_callback: ProgressCallback,
) -> Iterator[Problem]:
    restorer = StateRestorer(commit, bundle, tree)
    for node in track_progress(nodes, "Replaying nodes", len(nodes), progress_callback):
        restorer.restore_node(node)
        if (state := restorer.get_stored_state(node)) and not _is_in_state(bundle.simulator, state):
            problem = f"the state of node {node} differs from the replay of its actions"
            yield Problem(chunks.get_chunk_path(node // CHUNK_ROWS), problem)


def _is_in_state(simulator: Simulator, state: bytes) -> bool:
    """Return whether `simulator` is observably in `state`. It may be restored to `state` to compare.

    Equal states can differ in their bytes: each restore rounds the music clock of Pitfall II.
    """

    def get_observable_state() -> bytes:
        return simulator.ram().tobytes() if isinstance(simulator, Atari) else serialize_cell(simulator)

    if simulator.clone() == state:
        return True
    before = get_observable_state()
    simulator.restore(state)
    return get_observable_state() == before
