"""The window: how many rollouts may be in flight. It depends on the events alone, not on the workers."""

from collections.abc import Callable, Sequence

from gxstore.archive.state import ArchiveState
from gxstore.explore.core_settings import CoreSettings

MIN_WINDOW = 8
MAX_WINDOW = 1024


def can_issue_rollout(
    settings: CoreSettings, state: ArchiveState, limits: Sequence[Callable[[int], int]]
) -> bool:
    """`limits` are the components' `limit_window` methods. A batch is issued whole, then merged whole."""
    issued = state.counters.issued
    window = (
        settings.batch
        or settings.window
        or min(max(issued // settings.window_growth, MIN_WINDOW), MAX_WINDOW)
    )
    for limit_window in limits:
        window = limit_window(window)
    if not state.pending:
        return True
    return len(state.pending) < window and (not settings.batch or issued % settings.batch > 0)
