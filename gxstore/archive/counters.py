"""The counts that the fold keeps beside the archive."""

from dataclasses import dataclass

# `stagnation` is a quarter after so many rollouts without an improvement.
STAGNATION_SCALE = 500


@dataclass
class SearchCounters:
    """Counts over the whole run. An improvement is a new best score since the last restart."""

    frames: int = 0
    issued: int = 0
    merged: int = 0
    node_count: int = 0
    best_score: float = 0.0
    positive_reward_count: int = 0
    restart_count: int = 0
    best_score_since_restart: float = 0.0
    last_improvement_rollout: int = 0
    # An exponential moving average of the rollouts between improvements.
    mean_improvement_interval: int = 100

    @property
    def rollouts_since_improvement(self) -> int:
        return self.merged - self.last_improvement_rollout

    @property
    def stagnation(self) -> float:
        """0 at an improvement, and tending to 1 without one."""
        count = self.merged - self.last_improvement_rollout
        fraction = count / (count + STAGNATION_SCALE)
        return fraction * fraction

    def is_improving_frequently(self, interval_threshold: int) -> bool:
        """Return whether the mean and the current interval are under `interval_threshold` rollouts."""
        return (
            max(self.mean_improvement_interval, self.merged - self.last_improvement_rollout)
            < interval_threshold
        )

    def record_node(self, score: float) -> None:
        self.node_count += 1
        self.best_score = max(self.best_score, score)
        if score > self.best_score_since_restart:
            if interval := self.rollouts_since_improvement:
                self.mean_improvement_interval = (3 * self.mean_improvement_interval + interval) // 4
            self.best_score_since_restart = score
            self.last_improvement_rollout = self.merged

    def record_restart(self) -> None:
        self.restart_count += 1
        self.best_score_since_restart = float("-inf")
        self.last_improvement_rollout = self.merged


@dataclass
class ArchiveGeneration:
    """The archive since it was last rebuilt."""

    # The description of its representation.
    representation: str = ""
    has_score_levels: bool = False
    first_cell: int = 0
    first_frame: int = 0
    # The last rollout that added a node.
    last_insertion_rollout: int = 0
    reinserted_count: int = 0
    # The ordinary cell with the best score.
    best_index: int | None = None
    # The node that first had that score, if a rollout of this generation found it.
    new_best_node: int | None = None
