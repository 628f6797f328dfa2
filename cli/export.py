from pathlib import Path
from typing import Annotated, Any

import typer

import gxstore
from gxstore.cli.display import show_progress
from gxstore.cli.options import Overwrite, RunDirectories, UserSimulator

OUTPUT_HELP = (
    "A .json, .txt, .csv, .npy, .demo, .npz, .mp4 or .gif file, or a Minari dataset directory, NAME-v0."
)


def execute_command(
    run_directories: RunDirectories,
    output_path: Annotated[Path, typer.Option("--out", metavar="FILE", help=OUTPUT_HELP)],
    node: Annotated[int | None, typer.Option(metavar="ID", help="This node, not the best.")] = None,
    top: Annotated[
        int | None, typer.Option(metavar="N", help="The N best, none a prefix of another.")
    ] = None,
    query: Annotated[str | None, typer.Option(metavar="SQL", help="The nodes that this selects.")] = None,
    finished: Annotated[bool, typer.Option("--finished", help="Only finished episodes.")] = False,
    until_score: Annotated[float | None, typer.Option(metavar="N", help="Truncate at this score.")] = None,
    until_step: Annotated[int | None, typer.Option(metavar="N", help="Truncate after N steps.")] = None,
    observations: Annotated[str, typer.Option(help="For .npz and Minari: rgb, grey84 or ram.")] = "rgb",
    overwrite: Overwrite = False,
    simulator: UserSimulator = None,
) -> None:
    """By default, each run's best trajectory."""
    observation_type: Any = observations.lower()
    with show_progress() as progress_callback:
        exported = gxstore.export(
            *run_directories,
            out=output_path,
            node=node,
            top=top,
            query=query,
            finished=finished,
            until_score=until_score,
            until_step=until_step,
            observations=observation_type,
            overwrite=overwrite,
            simulator=simulator,
            watcher=progress_callback,
        )
    for path, trajectory in exported:
        steps = f"{len(trajectory.actions):,} steps of {trajectory.frame_skip} frames"
        print(f"{path}: {trajectory.env_id}, score {trajectory.score:,.10g} in {steps}")
