from typing import Any

import gxstore
from gxstore.cli.options import Json, RunDirectory
from gxstore.cli.output import print_fields, print_json


def execute_command(run_directory: RunDirectory, as_json: Json = False) -> None:
    (print_json if as_json else print_status)(gxstore.open(run_directory).status())


def print_status(status: dict[str, Any]) -> None:
    fields = {
        name: value
        for name, value in status.items()
        if name not in ("kind", "settings", "versions", "components", "origins")
    }
    if reason := fields.pop("reason"):
        fields["state"] += f" ({reason})"
    if status["origins"]:
        fork_point = status["origins"][-1]
        fields["forked from"] = f"{fork_point['run']} at {fork_point['frames']:,} frames"
    print_fields(fields)
