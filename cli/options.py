"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

RunDirectory = Annotated[Path, typer.Argument(metavar="DIR", help="A run directory.")]
RunDirectories = Annotated[list[Path], typer.Argument(metavar="DIR...", help="Run or sweep directories.")]
GameOrDirectory = Annotated[
    str | None, typer.Argument(metavar="GAME", help="A game or, with --resume alone, a run directory.")
]
OutputDirectory = Annotated[
    Path | None, typer.Option("--out", metavar="DIR", help="The run directory. Default: a new one in runs/.")
]
Resume = Annotated[bool, typer.Option("--resume", help="Continue a run. With GAME, start it if absent.")]
WorkerCount = Annotated[
    int | None, typer.Option("--workers", metavar="N", help="Cores to use. Default: all.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an existing file.")]
ConfigPath = Annotated[
    Path | None, typer.Option("--config", metavar="FILE.toml", help="Settings. Flags override them.")
]
UserSimulator = Annotated[
    str | None, typer.Option(metavar="MODULE:CLASS", help="Your simulator, if the run or file uses one.")
]
