import gxstore
from gxstore.cli.display import show_progress
from gxstore.cli.options import Json, RunDirectory
from gxstore.cli.output import print_json, print_records

TITLES = {
    "disk": "Disk, now",
    "memory": "The coordinator's memory, at the last sample",
    "resident": "Measured resident memory, at the last sample",
    "over_time": "Over time",
    "schemes": "Trajectories under each scheme (the time is for the deepest node)",
}


def execute_command(run_directory: RunDirectory, as_json: Json = False) -> None:
    with show_progress():
        tables = gxstore.audit(run_directory)
    if as_json:
        print_json(tables)
        return
    for name in filter(tables.get, tables):
        print(TITLES[name])
        print_records(tables[name])
        print()
