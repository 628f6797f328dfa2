"""The record of how the format 1 fixtures were made. It runs on commit c9b3561 only.

    python make_format_1.py NAME...

Each NAME becomes format-1-NAME.tar.xz, and NAME.json with the values that later releases must reproduce.
"""

import hashlib
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import gxstore
from gxstore.engine import recorder
from gxstore.explore import changes

SEARCHES = {
    "fast-montezuma": ("montezuma_revenge", {"seed": 103, "frames": "1200k"}),
    "fast-pitfall": ("pitfall", {"seed": 1, "cells": "domain", "frames": "300k"}),
    "fast-freeway": ("freeway", {"seed": 1, "frames": "300k", "pace": 6, "retreat_after": 40}),
    "fast-pacman": ("ms_pacman", {"seed": 1, "frames": "500k"}),
    "fast-breakout": ("breakout", {"seed": 1, "frames": "250k", "retreat_after": 30, "tiers": 3}),
    "fast-pruned": ("ms_pacman", {"seed": 1, "frames": "60k", "tiers": 2}),
    "fast-taxi": ("Taxi-v4", {"frames": "5k"}),
    "thesis": (
        "ms_pacman",
        {
            "preset": "thesis",
            "frames": "60k",
            "refine_after": 3,
            "checkpoint_on_reward": True,
            "steps_after_reward": 20,
            "max_steps": 150,
            "full_width_depth": 1,
            "start_actions": "0*70 3*20",
        },
    ),
    "nature": (
        "seaquest",
        {
            "preset": "nature",
            "frames": "60k",
            "batch": 20,
            "warm_up_steps": 2000,
            "refit_steps": 5000,
            "fit_rounds": 100,
            "sample_probability": 0.05,
        },
    ),
    "nature-domain": (
        "montezuma_revenge",
        {"preset": "nature", "cells": "domain", "deaths": "stop", "batch": 20, "frames": "40k"},
    ),
}
PLANNER = {"max_decisions": 10, "calls_per_decision": 10, "workers": 1}
RESUMED = {"thesis", "nature", "nature-domain", "fork", "planner", "killed"}


def make_run(name):
    if name == "fast-pruned":  # The default threshold takes millions of frames to reach.
        changes.CLOSED_CELLS_TOLERATED = 100
    if name in SEARCHES:
        game, settings = SEARCHES[name]
        gxstore.run(game, out=name, workers=1, **settings)
    elif name == "fork":
        gxstore.run("alien", out="origin", frames="80k", workers=1)
        gxstore.fork("origin", at_frames="70k", out=name, preset="thesis", seed=7, frames="100k", workers=1)
        gxstore.compact(name)
    elif name == "sweep":
        grid = {"games": ["pong"], "preset": ["fast", "thesis"], "seeds": 2, "frames": "8k"}
        for index in range(3):
            gxstore.sweep(grid, out=name, index=index, workers=1)
    elif name == "planner":
        gxstore.plan("breakout", planner="riw", out=name, episodes=2, **PLANNER)
    elif name == "cpl":
        learner = {"interval": 10, "epochs": 1, "intervals": 1, "episodes": 3}
        gxstore.plan("Taxi-v4", planner="n-cpl", out=name, **PLANNER, **learner)
        gxstore.resume(name, episodes=3, workers=1)
    elif name == "killed":
        command = [Path(sys.executable).with_name("gxstore"), "run", "qbert", "--out", name, "--workers", "1"]
        process = subprocess.Popen([*command, "--preset", "thesis", "--frames", "1M"])
        time.sleep(7)
        process.kill()
        process.wait()


def hash_nodes(run):
    rows = run.sql("SELECT node, parent, actions, score, depth, cell, frames FROM nodes ORDER BY node")
    return hashlib.sha256(json.dumps(rows.to_pylist()).encode()).hexdigest()[:16]


def describe_run(directory):
    run = gxstore.open(directory)
    status = run.status()
    cells = run.sql("SELECT cell, key, node, score, depth, visits, seen, selections FROM cells ORDER BY cell")
    kinds = run.sql("SELECT kind, count(*) AS count FROM events GROUP BY kind ORDER BY kind")
    return {
        "digest": status["digest"],
        "frames": status["frames"],
        "best_score": status["best_score"],
        "event_counts": {row["kind"]: row["count"] for row in kinds.to_pylist()},
        "nodes": hash_nodes(run),
        "cells": hashlib.sha256(json.dumps(cells.to_pylist()).encode()).hexdigest()[:16],
    }


recorder.CLOSING_SNAPSHOT_ROWS = 0
for name in sys.argv[1:]:
    make_run(name)
    shutil.make_archive(f"format-1-{name}", "xztar", ".", name)
    if name == "sweep":
        expected = {path.name: describe_run(path) for path in sorted(Path(name).glob("*/"))}
    else:
        expected = describe_run(name)
    if name in RESUMED:
        copy = shutil.copytree(name, f"{name}-resumed")
        gxstore.resume(copy, frames=expected["frames"] * 3 // 2, workers=1)
        expected["resumed"] = describe_run(copy)
    Path(f"{name}.json").write_text(json.dumps(expected))
