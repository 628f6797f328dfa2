"""The states of one rollout that may enter the archive."""

from collections.abc import Callable, Sequence
from math import inf
from typing import Any

from gxstore.archive.cells import CellId, Rank, make_cell_id
from gxstore.explore.step import Candidate, Step
from gxstore.schemas.events.explore import CellKind

MIN_RANK: Rank = (-inf, 0, 0, 0)

type Finalizer = Callable[[Candidate, int, bool], Candidate | None]


class CandidateSet:
    """A candidate's rank may depend on later steps, so it is added with its highest possible rank.

    `best_ranks` is the worker's filter: see `RolloutContext.get_best_ranks`.
    """

    def __init__(
        self, clone_state: Callable[[], bytes], best_ranks: dict[CellId, Rank], start_depth: int
    ) -> None:
        self._clone_state = clone_state
        self._best_ranks = best_ranks
        self._start_depth = start_depth
        self._rollout_ranks: dict[CellId, Rank] = {}
        self._candidates: list[Candidate] = []

    def add(self, step: Step, kind: CellKind, key: int, tie_break: tuple[int, int] = (0, 0)) -> None:
        """Clone the simulator's state, if it can win the cell `key` in the step's score level."""
        cell_id = make_cell_id(kind, key, step.score_level, step.level_lives)
        rank = (step.score, *tie_break, -self._start_depth - step.index)
        if rank <= self._rollout_ranks.get(cell_id, MIN_RANK):
            return
        self._rollout_ranks[cell_id] = rank
        is_rewarded = step.reward > 0
        # If a failure follows, a rewarded candidate moves to another cell, which it may win.
        if is_rewarded or rank > self._best_ranks.get(cell_id, MIN_RANK):
            self._candidates.append(
                Candidate(
                    step_index=step.index,
                    kind=kind,
                    key=key,
                    score=step.score,
                    score_level=float(step.score_level),
                    level_lives=int(step.level_lives),
                    tie_break_lives=int(tie_break[0]),
                    survival_steps=int(tie_break[1]),
                    is_rewarded=is_rewarded,
                    state=self._clone_state(),
                )
            )

    def finalize(
        self,
        end_index: int,
        has_failed: bool,
        finalizers: Sequence[Finalizer],
        pack: Callable[[bytes], bytes],
    ) -> list[tuple[Any, ...]]:
        """Return the best candidate of each cell in step order, as plain tuples with packed states.

        `end_index` is the rollout's last step or, if `has_failed`, the step at which its failure began.
        """
        winners = {}
        for added in self._candidates:
            candidate: Candidate | None = added
            for finalize_candidate in finalizers:
                candidate = candidate and finalize_candidate(
                    candidate, end_index - added.step_index, has_failed
                )
            if candidate is None:
                continue
            cell_id = make_cell_id(
                candidate.kind, candidate.key, candidate.score_level, candidate.level_lives
            )
            depth = self._start_depth + candidate.step_index
            rank = (candidate.score, candidate.tie_break_lives, candidate.survival_steps, -depth)
            if rank > self._best_ranks.get(cell_id, MIN_RANK):
                self._best_ranks[cell_id] = rank
                winners[cell_id] = candidate
        ordered = sorted(winners.values(), key=lambda candidate: (candidate.step_index, -candidate.key))
        return [(*candidate[:-1], pack(candidate.state)) for candidate in ordered]
