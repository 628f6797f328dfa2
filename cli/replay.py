from pathlib import Path
from typing import Annotated

import typer

import gxstore
from gxstore.cli.display import show_progress
from gxstore.cli.options import Json, Overwrite, UserSimulator
from gxstore.cli.output import print_fields, print_json

UserFunction = Annotated[
    str | None, typer.Option(metavar="MODULE:FUNCTION", help="The run's function, for --exploration.")
]


def execute_command(
    source: Annotated[Path, typer.Argument(metavar="FILE|DIR", help="An action file, or a run directory.")],
    game: Annotated[str | None, typer.Option(metavar="GAME", help="If the file omits it.")] = None,
    frame_skip: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="If the file omits it. Default: 4, or 1 for .demo."),
    ] = None,
    full_action_space: Annotated[
        bool, typer.Option("--full-action-space", help="The file's indices are into all 18 Atari actions.")
    ] = False,
    env_kwargs: Annotated[
        str | None, typer.Option(metavar="JSON", help="The environment's keywords, if the file omits them.")
    ] = None,
    env_seed: Annotated[
        int | None,
        typer.Option(metavar="N", min=0, help="The seed of reset, if the file omits it. Default: 0."),
    ] = None,
    video: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write an .mp4 or .gif.")] = None,
    node: Annotated[
        int | None, typer.Option(metavar="ID", help="This node of the run, not the best.")
    ] = None,
    exploration: Annotated[int | None, typer.Option(metavar="N", help="This exploration of the run.")] = None,
    simulator: UserSimulator = None,
    cell_function: UserFunction = None,
    weight_function: UserFunction = None,
    policy_function: UserFunction = None,
    components: Annotated[
        list[str] | None,
        typer.Option(metavar="MODULE:CLASS", help="The run's, for --exploration. Repeat it, or use commas."),
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    with show_progress() as progress_callback:
        result = gxstore.replay(
            source,
            game=game,
            frame_skip=frame_skip,
            full_action_space=full_action_space,
            env_kwargs=env_kwargs,
            env_seed=env_seed,
            video=video,
            node=node,
            exploration=exploration,
            simulator=simulator,
            cell_function=cell_function,
            weight_function=weight_function,
            policy_function=policy_function,
            components=",".join(components or []),
            overwrite=overwrite,
            watcher=progress_callback,
        )
    (print_json if as_json else print_fields)(result)
