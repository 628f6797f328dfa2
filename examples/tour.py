"""Search, extend, query, fork and export, from Python."""

import gxstore

run = gxstore.run("ms_pacman", out="runs/tour", resume=True, frames="20k")
gxstore.resume(run.folder, frames="30k")
print(run.sql("SELECT node, score, depth FROM nodes ORDER BY score DESC LIMIT 3").to_pylist())

forked_run = gxstore.fork(run.folder, at_frames="20k", out="runs/tour-reseeded", seed=1)
print(gxstore.sql("SELECT run, max(score) AS best FROM nodes GROUP BY run", run, forked_run).to_pylist())

for path, trajectory in gxstore.export(run, forked_run, out="runs/tour.json"):
    print(f"{path} scores {trajectory.score:g}, and replays to {gxstore.replay(path)['score']:g}")
