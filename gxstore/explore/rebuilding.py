"""Rebuilding the archive from some of its entries, under the same representation or another."""

from collections.abc import Iterator, Sequence
from compression import zstd
from itertools import batched
from typing import Any, NamedTuple

from gxstore.archive.cells import ArchiveEntry, CellId, make_cell_id
from gxstore.engine.algorithm import RunContext
from gxstore.engine.state_store import RestorePath
from gxstore.explore.component import Component
from gxstore.features.cell_scheme import parse_cell_scheme
from gxstore.schemas.events.explore import STATE, ArchiveRebuilt, EntryReinserted
from gxstore.trajectories.tree import NO_PARENT, Tree

PATHS_PER_TASK = 32

# A node, or NO_PARENT for reset, and the actions to take from it.
type NodeOffset = tuple[int, list[int]]


class RecomputeTask(NamedTuple):
    """Returns, for each path, the key under `representation` or, without one, the compressed screen."""

    representation: str | None
    paths: list[RestorePath]

    def __str__(self) -> str:
        return "a change of cells"

    def run(self, context: Any) -> list[Any]:
        compute_key = self.representation and context.get_key_function(self.representation)
        results = []
        for path in self.paths:
            path.apply(context.simulator, context.codec)
            results.append(
                compute_key() if compute_key else zstd.compress(context.simulator.grey().tobytes(), 1)
            )
        return results


def recompute(
    offsets: Sequence[NodeOffset], representation: str | None, context: RunContext
) -> Iterator[Any]:
    """Yield the result of `RecomputeTask` for each offset. These frames were counted when first played."""
    batches = list(batched(offsets, PATHS_PER_TASK, strict=False))
    tasks = (
        RecomputeTask(representation, [context.states.get_restore_path(*offset) for offset in batch])
        for batch in batches
    )
    for results in context.map_tasks(tasks, "Changing cells", len(batches)):
        yield from results


def find_screen_path(tree: Tree, node: int) -> NodeOffset:
    """Return the nearest ancestor from which some action leads to `node`, and so redraws its screen."""
    actions: list[int] = []
    while node != NO_PARENT and not actions:
        actions = tree.get_edge_actions(node)
        node = tree.get_parent(node)
    return node, actions


def rebuild_archive(
    component: Component, cause: str, entries: list[ArchiveEntry], representation: str | None = None
) -> Iterator[ArchiveRebuilt | EntryReinserted]:
    """Yield the events that replace the archive by `entries` and its special cells.

    With `representation`, the entries get new keys under it. Of those that then share a cell, the best is
    kept, or the first of equals.
    """
    archive = component.archive
    frames = component.counters.frames
    if representation:
        entries = _recompute_keys(component, entries, representation)
    special_entries = [archive.get_entry(index) for index, kind in enumerate(archive.kind) if kind != STATE]
    winners: dict[CellId, ArchiveEntry] = {}
    for entry in [*special_entries, *sorted(entries, key=lambda entry: entry.elite.rank, reverse=True)]:
        winners.setdefault(
            make_cell_id(entry.kind, entry.key, entry.elite.score_level, entry.elite.level_lives), entry
        )
    component.search.context.states.keep_only(entry.elite.node for entry in winners.values())
    first_cell = archive.first_cell + len(archive)
    description = representation or component.scheme.description
    yield ArchiveRebuilt(frames=frames, first_cell=first_cell, representation=description, cause=cause)
    for cell, (key, elite, seen_count, selection_count, kind) in enumerate(
        winners.values(), start=first_cell
    ):
        yield EntryReinserted(
            frames=frames,
            node=elite.node,
            score=elite.score,
            depth=elite.depth,
            score_level=elite.score_level,
            level_lives=elite.level_lives,
            tie_break_lives=elite.tie_break_lives,
            survival_steps=elite.survival_steps,
            cell=cell,
            cell_kind=kind,
            key=key,
            seen_count=seen_count,
            selection_count=selection_count,
        )


def _recompute_keys(
    component: Component, entries: list[ArchiveEntry], representation: str
) -> list[ArchiveEntry]:
    context = component.search.context
    offsets: list[NodeOffset] = [(entry.elite.node, []) for entry in entries]
    if component.search.needs_screen_for_keys(parse_cell_scheme(representation, component.settings.game)):
        tree = context.get_tree()
        offsets = [find_screen_path(tree, entry.elite.node) for entry in entries]
    # In the order of the states' rows, so that each chunk is read once.
    order = sorted(range(len(entries)), key=lambda index: offsets[index][0])
    keys = dict(
        zip(order, recompute([offsets[index] for index in order], representation, context), strict=True)
    )
    return [entry._replace(key=keys[index]) for index, entry in enumerate(entries)]
