"""The HTML report on a set of runs."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

from gxstore.analysis.scores import read_result_score
from gxstore.engine.simulator_bundle import SimulatorBundle, create_bundle
from gxstore.errors import GxError
from gxstore.extras import import_extra
from gxstore.progress import ProgressCallback, ignore_progress, track_progress
from gxstore.runs.registry import get_algorithm
from gxstore.runs.run import PathArgument, Run, connect, open_runs
from gxstore.simulators.user_code import Code
from gxstore.store import reader
from gxstore.store.output import check_output, write_output
from gxstore.studies.differences import RunSettings, find_differing_settings, read_history_settings

MAX_DETAILED_GAMES = 4


def report(
    *runs: Run | PathArgument,
    out: PathArgument,
    overwrite: bool = False,
    simulator: Code | None = None,
    watcher: ProgressCallback = ignore_progress,
) -> Path:
    """Write curves for each game, and figures of the best runs of the first MAX_DETAILED_GAMES games.

    Return the path `out`. Of the user's code, only `simulator` is imported, to render screens.
    """
    path = Path(out)
    if path.suffix.lower() not in (".html", ".htm"):
        raise GxError(f"Cannot write {path}. End its name in .html.")
    check_output(path, overwrite)
    runs_by_name = open_runs(runs)
    for module in ("matplotlib", "jinja2", "scipy"):
        import_extra(module, "report")
    from gxstore.analysis import curves, page, run_figures

    settings = read_history_settings(runs_by_name)
    by_game: dict[str, dict[str, Run]] = defaultdict(dict)
    for name, run in runs_by_name.items():
        by_game[settings[name]["game"]][name] = run
    builders: list[tuple[str, Callable[[], page.ReportFigure | None]]] = []
    for game_index, (game, game_runs) in enumerate(sorted(by_game.items())):
        statuses = {name: run.status() for name, run in game_runs.items()}
        for name in (name for name, status in statuses.items() if not status["frames"]):
            raise GxError(f"{name} has no results yet. Resume it, or leave it out.")
        groups = _label_runs({name: settings[name] for name in game_runs})
        connection = connect(game_runs.values(), curves.REQUIRED_VIEWS)
        builders += [
            (game, partial(build_figure, connection, groups)) for build_figure in curves.FIGURE_BUILDERS
        ]
        kinds = (
            sorted({status["kind"] for status in statuses.values()})
            if game_index < MAX_DETAILED_GAMES
            else []
        )
        for kind in kinds:
            scores = {
                name: read_result_score(statuses[name])
                for name in game_runs
                if statuses[name]["kind"] == kind
            }
            best_name = max(scores, key=lambda name: (scores[name] is not None, scores[name] or 0))
            commit = reader.open_commit(game_runs[best_name].folder)
            run_data = run_figures.RunData(
                game_runs[best_name].connect(),
                commit,
                _create_replay_bundle(commit, simulator or game_runs[best_name].simulator),
            )
            builders += [
                (f"{game}: the best run, {best_name}", partial(build_figure, run_data))
                for build_figure in run_figures.FIGURE_BUILDERS[kind]
            ]
    sections: dict[str, list[page.ReportFigure]] = defaultdict(list)
    for title, build_figure in track_progress(builders, "Drawing", len(builders), watcher):
        sections[title] += filter(None, [build_figure()])
    write_output(path, page.render_page(sections).encode(), overwrite)
    return path


def _label_runs(settings: RunSettings) -> dict[str, str]:
    """Return each run's group label, which omits the settings that distinguish no further groups."""
    label_settings: list[str] = []

    def format_labels(names: list[str]) -> dict[str, str]:
        return {
            run: ", ".join(f"{name} {values[name]}" for name in names if name in values)
            for run, values in settings.items()
        }

    for name in sorted(find_differing_settings(settings), key=lambda name: name not in ("preset", "planner")):
        if len(set(format_labels([*label_settings, name]).values())) > len(
            set(format_labels(label_settings).values())
        ):
            label_settings.append(name)
    return {run: label or "all runs" for run, label in format_labels(label_settings).items()}


def _create_replay_bundle(commit: reader.Commit, simulator: Code | None) -> SimulatorBundle | None:
    """Return None if the run has a user's simulator and `simulator` is None."""
    settings = get_algorithm(commit.manifest).settings.load(commit.manifest.settings)
    return create_bundle(settings, simulator) if simulator or ":" not in settings.game else None
