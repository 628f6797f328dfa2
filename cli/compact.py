import gxstore
from gxstore.cli.display import show_progress
from gxstore.cli.options import RunDirectory


def execute_command(run_directory: RunDirectory) -> None:
    with show_progress() as progress_callback:
        bytes_before, bytes_after = gxstore.compact(run_directory, watcher=progress_callback)
    print(f"{run_directory}: {bytes_before:,} bytes before, {bytes_after:,} now")
