"""The planners that need no network, as searches and as runs."""

import json
import math
import signal
from itertools import accumulate, combinations
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    TOY_SIMULATORS_PATH,
    get_digest,
    get_frames,
    query_rows,
    query_scalar,
    replay_in_gymnasium,
    run_cli,
    run_cli_json,
    start_cli,
    wait_until,
)
from hypothesis import example, given
from hypothesis import strategies as st
from toy_simulators import KeyAndDoor, LargeGrid, OpenRoom, Quiz

import gxstore
from gxstore.features.atoms import create_tile_extractor
from gxstore.planning.novelty import AtomTable, SetTable
from gxstore.planning.settings import PlanSettings
from gxstore.planning.welch import compute_welch_test
from gxstore.simulators.atari import Atari

SMALL = {"calls_per_decision": 12, "max_decisions": 12, "episodes": 3}
SHORTEST = {"planner": "iw", "discount": 0.99, "episodes": 2, "calls_per_decision": 10_000, "workers": 1}
STATES = st.lists(st.tuples(st.tuples(*[st.integers(0, 2)] * 4), st.integers(0, 3)), max_size=25)


@pytest.fixture(scope="module")
def boxing(tmp_path_factory):
    return gxstore.plan(
        "boxing", planner="riw", out=tmp_path_factory.mktemp("runs") / "riw", workers=2, **SMALL
    )


@given(STATES, st.integers(1, 5))
def test_novelty_tables_follow_the_definition(states, width):
    min_depths = {}
    tables = [SetTable(width), *[AtomTable(12)] * (width == 1)]
    for values, depth in states:
        atoms = np.array(values) * 4 + np.arange(4)
        sets = [part for size in range(1, width + 1) for part in combinations(atoms.tolist(), size)]
        novel = any(min_depths.get(part, 9) > depth for part in sets)
        for table in tables:
            assert table.is_novel(atoms, depth) == table.insert(atoms, depth) == novel
        min_depths |= {part: min(min_depths.get(part, 9), depth) for part in sets}


@pytest.mark.parametrize("column", [1, 5, 8])
def test_iw_1_finds_shortest_paths_and_expands_no_more_states_than_there_are_atoms(column):
    run = gxstore.plan(OpenRoom, env_kwargs={"column": column}, **SHORTEST)
    assert query_rows(run, "SELECT DISTINCT score, decisions FROM episodes") == [
        {"score": 1, "decisions": column}
    ]
    for first in query_rows(run, "FROM decisions WHERE decision = 0"):
        assert max(first["action_values"]) == pytest.approx(0.99 ** (column - 1))
        assert first["calls"] <= (9 + 9) * len(OpenRoom.actions)


def test_iw_1_fails_on_a_problem_of_width_2_that_iw_2_solves():
    narrow, wide = (gxstore.plan(KeyAndDoor, width=width, max_decisions=20, **SHORTEST) for width in (1, 2))
    assert query_scalar(narrow, "SELECT max(list_max(action_values)) FROM decisions WHERE decision = 0") == 0
    assert query_scalar(narrow, "SELECT max(calls) FROM decisions") < 40
    assert query_rows(wide, "SELECT DISTINCT score, decisions FROM episodes") == [
        {"score": 1, "decisions": 8 + 12}
    ]


def test_bfs_is_minimax_to_its_horizon():
    run = gxstore.plan(Quiz, planner="bfs", horizon=3, calls_per_decision=1_000, episodes=1)
    first, second = query_rows(run, "FROM decisions WHERE decision < 2 ORDER BY decision")
    assert (first["widths"], first["action_values"]) == ([6, 36, 216], [2, 3, 2, 2, 2, 2])
    assert (second["widths"], second["depth"]) == ([0, 0, 216], 3)
    assert run.status()["episode_scores"] == [20]


@pytest.mark.parametrize(
    "settings",
    [
        {"planner": "riw"},
        {"planner": "riw", "novelty": "depth"},
        {"planner": "iw"},
        {"planner": "mcts"},
        {"planner": "rtdp"},
    ],
    ids=str,
)
def test_planners_beat_random_play_within_their_budget(settings):
    common = {"episodes": 6, "max_decisions": 40, "workers": 1}
    run = gxstore.plan(LargeGrid, **settings, **common)
    baseline = gxstore.plan(LargeGrid, planner="random", **common)
    assert run.status()["mean_score"] > baseline.status()["mean_score"] + 10
    assert query_scalar(run, "SELECT max(calls) FROM decisions") <= 100
    assert query_scalar(baseline, "SELECT max(calls) FROM decisions") == 1
    assert gxstore.verify(run.folder, simulator=LargeGrid) == []


@pytest.mark.parametrize("novelty", ["classic", "depth"])
def test_rollouts_stop_once_the_root_is_solved(novelty):
    run = gxstore.plan(
        OpenRoom, planner="riw", novelty=novelty, calls_per_decision="100k", max_decisions=1, episodes=4
    )
    for decision in query_rows(run, "FROM decisions"):
        assert 0 < decision["pruned"] < decision["made"] < 1_000
        assert None not in decision["action_values"]
        assert novelty == "classic" or max(decision["action_values"]) == 1


def test_tiles_have_each_colour_of_each_tile():
    atari = Atari("seaquest", 15, 1_000)
    atari.reset()
    atari.step(1)
    rows, columns = np.indices((210, 160))
    expected = np.unique((rows // 15 * 16 + columns // 10) * 128 + atari.screen() // 2)
    assert create_tile_extractor(atari).extract_features().tolist() == expected.tolist()


def test_the_digest_is_independent_of_workers_stops_and_forks(boxing):
    gxstore.plan("boxing", planner="riw", out="resumed", workers=1, **SMALL | {"episodes": 1})
    resumed = gxstore.resume("resumed", frames=boxing.status()["frames"], workers=3)
    same = gxstore.fork(boxing.folder, at_frames=1, out="same")
    other = gxstore.fork(boxing.folder, at_frames=1, out="other", planner="mcts")
    assert get_digest(resumed) == get_digest(same) == get_digest(boxing) != get_digest(other)
    assert other.trajectory(1).actions == boxing.trajectory(1).actions
    assert gxstore.verify("other") == []


@pytest.mark.parametrize(("game", "atoms", "width"), [("qbert", "ram", 2), ("yars_revenge", "tiles", 1)])
def test_the_best_score_replays_in_gymnasium(game, atoms, width):
    run = gxstore.plan(
        game, planner="iw", atoms=atoms, width=width, episodes=1, max_decisions=40, calls_per_decision=20
    )
    assert replay_in_gymnasium(run.best().model_dump()) == run.status()["best_score"] > 0


def test_the_commands_work_on_a_planners_run(boxing):
    status = run_cli_json("status", boxing.folder, "--json")
    assert (
        status["frames"]
        == 15 * status["calls"]
        == 15 * query_scalar(boxing, "SELECT sum(calls) FROM decisions")
    )
    assert status["episode_scores"] == [
        row["score"] for row in query_rows(boxing, "FROM episodes ORDER BY episode")
    ]
    run_cli("export", boxing.folder, "--out", "best.json")
    best = json.loads(Path("best.json").read_text())
    assert (len(best["actions"]), replay_in_gymnasium(best)) == (12, max(status["episode_scores"]))
    assert len(gxstore.export(boxing, out="top.txt", top=2, finished=True)) == 2
    assert gxstore.replay(boxing.folder, node=2)["score"] == status["episode_scores"][1]
    assert gxstore.audit(boxing.folder)["disk"]
    assert gxstore.verify(boxing.folder) == []
    run_cli("verify", boxing.folder)


def test_resume_with_a_game_starts_a_run_or_continues_its_latest():
    for episodes in (1, 2):
        run_cli(
            "plan", "Taxi-v4", "--planner", "riw", "--max-decisions", 5, "--resume", "--episodes", episodes
        )
    (directory,) = Path("runs").iterdir()
    before = gxstore.open(directory).status()
    gxstore.compact(directory)
    assert before["episodes"] == 2 and gxstore.open(directory).status() == before


def test_the_best_episode_is_exported_even_if_it_scores_below_the_start():
    run = gxstore.plan("pong", planner="random", episodes=2, max_decisions=60)
    assert run.best().score == max(run.status()["episode_scores"]) < 0


@pytest.mark.parametrize("workers", [1, 2])
def test_a_signal_stops_a_long_episode_at_once_and_progress_shows_within_it(workers):
    process = start_cli("plan", "pong", "--planner", "riw", "--out", "run", "--workers", workers)
    assert "episode 0 at decision" in next(line for line in process.stderr if "decision" in line)
    process.send_signal(signal.SIGTERM)
    assert "--resume run" in process.communicate(timeout=5)[1]
    assert (process.returncode, gxstore.open("run").status()["episode_scores"]) == (75, [])


def test_a_killed_planner_resumes_to_the_same_digest():
    command = (
        "plan",
        f"{TOY_SIMULATORS_PATH}:LargeGrid",
        "--planner",
        "riw",
        "--max-decisions",
        50,
        "--resume",
        "--out",
    )
    process = start_cli(*command, "killed", "--episodes", "1M")
    wait_until(lambda: get_frames("killed"))
    process.kill()
    process.communicate()
    episodes = gxstore.open("killed").status()["episodes"] + 3
    for directory in ("killed", "uninterrupted"):
        run_cli(*command, directory, "--episodes", episodes)
    assert get_digest(gxstore.open("killed")) == get_digest(gxstore.open("uninterrupted"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"planner": "iw", "width": 2}, "would not fit in memory. Use --width 1, or --atoms ram"),
        ({"planner": "iw", "width": 4, "atoms": "ram"}, "Use --width 3"),
        ({"planner": "iw", "calls_per_decision": "5M"}, "Keep --calls-per-decision to"),
        ({"planner": "rwi"}, "choose from iw, riw"),
        ({"planner": "riw", "atoms": "own"}, "Leave out --atoms"),
        ({"planner": "riw", "intervals": 2}, "Only a planner that learns"),
        ({"planner": "pi-iw", "lookahead": False}, "add --no-learning"),
        ({"planner": "riw", "walk_steps": 3}, "walk_steps .* cannot act .* mcts or rtdp"),
        ({"planner": "riw", "epochs": 2}, "epochs cannot act"),
        ({"planner": "pi-iw", "value_steps": 1}, "value_steps .* cannot act"),
        ({"planner": "n-cpl", "learning": False, "replay": 9}, "replay cannot act"),
        ({"planner": "bfs", "atoms": "ram"}, "atoms cannot act"),
        ({"planner": "mcts", "novelty": "depth"}, "novelty cannot act"),
        ({"planner": "rtdp", "calls_per_decision": 5}, "calls_per_decision .* cannot act"),
        ({"planner": "riw", "lookahead": False, "horizon": 5}, "horizon cannot act"),
        ({}, "Name a planner"),
    ],
)
def test_bad_settings_are_refused_before_the_run_starts(settings, message):
    with pytest.raises(gxstore.GxError, match=message):
        gxstore.plan("pong", out="run", **settings)
    assert not Path("run").exists()


@pytest.mark.parametrize("game", ["pong", "Taxi-v4"])
@pytest.mark.parametrize("planner", PlanSettings.PRESETS)
def test_every_default_of_a_planner_may_be_given(game, planner):
    settings = PlanSettings.parse({"game": game, "planner": planner})
    assert PlanSettings.parse(settings.model_dump()) == settings


@pytest.mark.parametrize(
    ("game", "settings", "expected"),
    [
        pytest.param(Quiz, {}, (True, True, False), id="terminated"),
        pytest.param(Quiz, {"max_decisions": 20}, (True, True, False), id="terminated at max_decisions"),
        pytest.param(Quiz, {"max_decisions": 19}, (False, False, True), id="max_decisions"),
        pytest.param("pong", {"max_episode_frames": 60}, (True, False, True), id="time limit"),
    ],
)
def test_the_log_separates_terminated_from_truncated(game, settings, expected):
    run = gxstore.plan(game, planner="random", episodes=1, workers=1, **settings)
    (episode,) = query_rows(run, "SELECT game_over, terminated, truncated FROM events WHERE kind = 'played'")
    assert tuple(episode.values()) == expected


@given(st.floats(allow_nan=False, allow_infinity=False), st.integers(2, 40), st.integers(2, 40))
@example(0.1, 7, 2)
def test_welch_finds_no_difference_between_samples_of_one_constant(score, sample_size, reference_size):
    pytest.importorskip("scipy")
    assert compute_welch_test([score] * sample_size, [score] * reference_size) == (None, None)


@given(st.lists(st.integers(-100, 100).map(lambda tenths: tenths / 10), min_size=3, max_size=20))
@example([0.1, 0.2, 0.3])
@example([0.1, 0.2, -0.3])
def test_welch_ignores_the_order_in_which_rewards_were_summed(rewards):
    pytest.importorskip("scipy")
    *_, forward = accumulate(rewards)
    *_, backward = accumulate(reversed(rewards))
    assert compute_welch_test([forward] * 7, [backward] * 2) == (None, None)
    assert compute_welch_test([forward, 0.35] * 7, [backward, 0.35]) == (0, 1)


@given(*[st.lists(st.integers(-50, 50), min_size=2, max_size=12, unique=True)] * 2)
def test_welch_equals_scipy_at_any_offset_and_scale(sample, reference):
    expected = tuple(pytest.importorskip("scipy.stats").ttest_ind(sample, reference, equal_var=False))
    for scale, offset in [(1, 0), (0.1, 0), (1e-6, 0), (1e200, 0), (1, 1e8)]:
        samples = [[offset + scale * score for score in scores] for scores in (sample, reference)]
        assert compute_welch_test(*samples) == pytest.approx(expected, rel=1e-6, abs=1e-9)


def test_welch_separates_two_different_constants():
    pytest.importorskip("scipy")
    assert compute_welch_test([0.1] * 7, [0.2] * 2) == (-math.inf, 0)


def test_the_taxonomy_separates_sparse_and_dense_rewards():
    pytest.importorskip("scipy")
    Path("classes.json").write_text(
        run_cli("taxonomy", "freeway", f"{TOY_SIMULATORS_PATH}:Quiz", "--episodes", 2, "--json").stdout
    )
    freeway, quiz = json.loads(Path("classes.json").read_text())
    assert (freeway["smrf"], freeway["rtdp_mean"], freeway["p"], freeway["actions"]) == (True, 0, None, 3)
    (quiz,) = gxstore.taxonomy(quiz["game"], workers=1).to_pylist()
    assert not quiz["smrf"] and quiz["rtdp_mean"] > quiz["random_mean"] and quiz["p"] < 0.1


def test_wins_overall_by_class_and_against_published_scores():
    pytest.importorskip("scipy")
    study = {"games": ["qbert", "freeway"], "max_decisions": 30, "episodes": 2}
    gxstore.sweep(study | {"planner": ["rtdp", "random"], "walk_steps": 2}, out="study")
    classes = [{"game": game, "smrf": game == "freeway", "large_branching": False} for game in study["games"]]
    Path("classes.json").write_text(json.dumps(classes))
    Path("scores.csv").write_text(
        "\ufeffTable 1\r\n\r\nGame;Rainbow\r\nQ*Bert;33.817,5\r\nFreeway;-1\r\nPongg;3\r\n"
    )
    result = run_cli(
        "compare",
        "study",
        "--by",
        "planner",
        "--published",
        "scores.csv",
        "--taxonomy",
        "classes.json",
        "--json",
    )
    table = {(row["method"], row["against"], row["class"]): row for row in json.loads(result.stdout)}
    assert [table["rtdp", "random", "all"][name] for name in ("wins", "ties", "share")] == [1, 1, 0.5]
    assert [table["rtdp", "Rainbow", name]["share"] for name in ("all", "smrf")] == [0.5, 1]
    assert "no known games: Pongg" in result.stderr and "differ in more" not in result.stderr


def test_the_report_shows_a_lookahead_beside_go_explore(boxing):
    pytest.importorskip("matplotlib")
    explored = gxstore.run("boxing", preset="thesis", frames="4k")
    page = gxstore.report(boxing, explored, out="both.html").read_text()
    assert all(
        f"<h3>{title}</h3>" in page for title in ("Shape of the search", "Episodes", "Lookaheads", "Cells")
    )
