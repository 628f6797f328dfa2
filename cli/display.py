"""Progress on standard error: a live bar on a terminal, plain lines elsewhere."""

import sys
import threading
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from gxstore.progress import Progress, ProgressCallback

INITIAL_DELAY_SECONDS = 1.0
REDRAW_SECONDS = 0.25
# The interval between plain lines is this fraction of the elapsed time, within these bounds.
LINE_INTERVAL_FRACTION = 1 / 40
MIN_LINE_INTERVAL_SECONDS = 1.5
MAX_LINE_INTERVAL_SECONDS = 60.0
RATE_WINDOW_SECONDS = 15.0


class ProgressDisplay(threading.Thread):
    """Runs in a thread, so that output continues during work that reports no progress."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.stop_event = threading.Event()
        self._latest_progress: Progress | None = None
        self._rate = 0.0
        # (time, completed count) pairs, by activity.
        self._samples: defaultdict[str, deque[tuple[float, int]]] = defaultdict(deque)
        self._start_time = time.monotonic()

    def record_progress(self, progress: Progress) -> None:
        now = time.monotonic()
        samples = self._samples[progress.activity]
        if samples and progress.done < samples[0][1]:
            samples.clear()
        if not samples or now - samples[-1][0] >= REDRAW_SECONDS:
            samples.append((now, progress.done))
        while len(samples) > 2 and now - samples[0][0] > RATE_WINDOW_SECONDS:
            samples.popleft()
        first_time, first_count = samples[0]
        last_time, last_count = samples[-1]
        self._rate = max(last_count - first_count, 0) / (last_time - first_time or 1)
        self._latest_progress = progress

    def run(self) -> None:
        if self.stop_event.wait(INITIAL_DELAY_SECONDS):
            return
        if sys.stderr.isatty():
            self._draw_bar()
            return
        print(self._format_line(), file=sys.stderr, flush=True)
        while not self.stop_event.wait(self._get_line_interval()):
            print(self._format_line(), file=sys.stderr, flush=True)

    def _get_elapsed_seconds(self) -> float:
        return time.monotonic() - self._start_time

    def _get_line_interval(self) -> float:
        interval = self._get_elapsed_seconds() * LINE_INTERVAL_FRACTION
        return min(max(MIN_LINE_INTERVAL_SECONDS, interval), MAX_LINE_INTERVAL_SECONDS)

    def _format_line(self) -> str:
        if self._latest_progress:
            return format_progress(self._latest_progress, self._rate)
        return f"Working: {self._get_elapsed_seconds():.0f} s"

    def _draw_bar(self) -> None:
        from rich.console import Console, Group
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.text import Text

        console = Console(stderr=True)
        with Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False) as live:
            while not self.stop_event.is_set():
                progress = self._latest_progress or Progress("", 0, None)
                bar = ProgressBar(progress.total, progress.done, width=70)
                live.update(Group(Text(self._format_line()), bar), refresh=True)
                self.stop_event.wait(REDRAW_SECONDS)


def format_progress(progress: Progress, rate: float) -> str:
    """Return one line of progress. `rate` is the increase of `progress.done` per second."""
    metrics = progress.figures
    count = f"{progress.done:,}" + (f" of {progress.total:,}" if progress.total else "")
    parts = [f"{progress.activity}: {count}"]
    if metrics:
        parts = [f"{count} frames", f"{rate:,.0f} frames/s"]
        parts += [f"{metrics[name]:,} {name}" for name in ("cells", "episodes") if name in metrics]
    if metrics.get("best_score") is not None:
        parts.append(f"best score {metrics['best_score']:,.10g}")
    parts += filter(None, [progress.note])
    if progress.total and rate > 0:
        parts.append(f"{timedelta(seconds=round(max(progress.total - progress.done, 0) / rate))} left")
    return " | ".join(parts)


@contextmanager
def show_progress() -> Iterator[ProgressCallback]:
    """Display progress until the context exits. Yield the callback that updates the display."""
    display = ProgressDisplay()
    display.start()
    try:
        yield display.record_progress
    finally:
        display.stop_event.set()
        display.join()
