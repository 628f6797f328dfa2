"""Check on every game that workers and a resume keep the digest, and that scores replay in Gymnasium.

Arguments are settings, as name=value. `games=a,b` selects games.
"""

import sys
import tempfile
from pathlib import Path

import ale_py
import gymnasium

import gxstore
from gxstore.simulators.games import list_single_player_games

gymnasium.register_envs(ale_py)
settings = {"frames": "20000", **dict(argument.split("=") for argument in sys.argv[1:])}
games = settings.pop("games").split(",") if "games" in settings else list_single_player_games()


def replay_in_gymnasium(trajectory):
    env = gymnasium.make(trajectory.env_id, **trajectory.env_kwargs)
    env.reset(seed=trajectory.seed)
    return sum(env.step(action)[1] for action in trajectory.actions)


def find_problems(game, directory):
    uninterrupted = gxstore.run(game, out=directory / "uninterrupted", workers=2, **settings)
    gxstore.run(
        game, out=directory / "resumed", workers=1, **settings | {"frames": int(settings["frames"]) // 2}
    )
    resumed = gxstore.resume(directory / "resumed", workers=1, frames=settings["frames"])
    if uninterrupted.status()["digest"] != resumed.status()["digest"]:
        yield "the digests differ"
    for node in uninterrupted.sql("SELECT node FROM nodes ORDER BY depth DESC LIMIT 2")["node"].to_pylist():
        if replay_in_gymnasium(trajectory := uninterrupted.trajectory(node)) != trajectory.score:
            yield f"node {node} scores differently"
    yield from (problem.description for problem in gxstore.verify(uninterrupted.folder)[:1])


failure_count = 0
for game in games:
    with tempfile.TemporaryDirectory() as temporary_directory:
        problems = list(find_problems(game, Path(temporary_directory)))
    failure_count += bool(problems)
    print(game, "; ".join(problems) or "ok", flush=True)
print(f"{len(games) - failure_count} of {len(games)} games pass")
sys.exit(bool(failure_count))
