"""Progress reporting for long operations."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple


class Progress(NamedTuple):
    """`done` of `total` units of `activity`. `figures` has the metrics of a running search."""

    activity: str
    done: int
    total: int | None
    figures: Mapping[str, float | None] = {}
    # The progress of the oldest long task, as text.
    note: str = ""


ProgressCallback = Callable[[Progress], None]


def ignore_progress(progress: Progress) -> None:
    """Discard `progress`. This is the default progress callback."""


def track_progress[Item](
    items: Iterable[Item], activity: str, total: int, progress_callback: ProgressCallback
) -> Iterator[Item]:
    """Yield `items`, reporting progress about 1,000 times, and at least every 256 items."""
    stride = min(total // 1000 + 1, 256)
    for done, item in enumerate(items):
        if done % stride == 0:
            progress_callback(Progress(activity, done, total))
        yield item
