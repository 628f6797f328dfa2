"""The planners that learn."""

import signal
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import pytest
from helpers import get_digest, query_rows, query_scalar, replay_in_gymnasium
from toy_simulators import KeyAndDoor, Quiz

import gxstore
from gxstore import extras
from gxstore.engine.simulator_bundle import create_bundle
from gxstore.errors import Interrupted
from gxstore.planning.context import PlannerContext
from gxstore.planning.node import Evaluator
from gxstore.planning.settings import PlanSettings
from gxstore.planning.state import EpisodeRecord
from gxstore.planning.training import TrainingJob, TrainingTask
from gxstore.planning.tree import Lookahead

needs_torch = pytest.mark.skipif(not find_spec("torch"), reason="needs the learning extra")

QUIZ = {"calls_per_decision": 3, "horizon": 1, "workers": 1}
CPL = QUIZ | {"planner": "n-cpl", "novelty": "none", "interval": 290, "learning_rate": 0.003, "epochs": 4}
CPL |= {"batch_size": 32}


def read_weights(run):
    return {path.name: path.read_bytes() for path in run.folder.glob("weights/*")}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return gxstore.plan(Quiz, out=tmp_path_factory.mktemp("runs") / "trained", intervals=4, **CPL)


@needs_torch
@pytest.mark.parametrize("planner", ["cpl", "n-cpl", "pi-iw", "pi-iw-plus", "pi-hiw", "alphazero"])
def test_each_learner_ends_better_than_with_learning_off(planner):
    training = {"batch_size": 32, "learning_rate": 0.003, "interval": 190 * planner.endswith("cpl")}
    learner = gxstore.plan(
        Quiz, episodes=60 if planner == "alphazero" else 40, planner=planner, **QUIZ, **training
    )
    frozen = gxstore.plan(Quiz, episodes=10, learning=False, planner=planner, **QUIZ)
    assert query_scalar(learner, "SELECT avg(score) FROM evaluation(1e9)") > frozen.status()["mean_score"] + 4
    assert query_scalar(frozen, "SELECT count(*) FROM intervals") == 0


@needs_torch
def test_pi_hiw_solves_a_key_and_door_task_that_flat_width_1_cannot():
    settings = {"atoms": "own", "max_decisions": 20, "episodes": 4, "calls_per_decision": 200, "workers": 1}
    scores = {
        planner: gxstore.plan(KeyAndDoor, planner=planner, learning=False, **settings).status()[
            "episode_scores"
        ]
        for planner in ("pi-hiw", "pi-iw-plus")
    }
    assert scores == {"pi-hiw": [1] * 4, "pi-iw-plus": [0] * 4}


@needs_torch
def test_a_bad_interval_is_rolled_back_exactly(monkeypatch):
    from gxstore.planning.learning.objectives import ActionImitation

    generate_batches = ActionImitation.generate_batches

    def corrupt_actions(self):
        self.dataset.actions += 3 * (self.job.iteration == 2) * (self.dataset.actions < 3)
        return generate_batches(self)

    monkeypatch.setattr(ActionImitation, "generate_batches", corrupt_actions)
    good = read_weights(gxstore.plan(Quiz, out="run", intervals=2, **CPL))
    run = gxstore.resume("run", simulator=Quiz, intervals=4, workers=1)
    intervals = query_rows(run, "FROM intervals ORDER BY number")
    assert [interval["accepted"] for interval in intervals] == [True, True, True, False]
    assert intervals[3]["weights"] == intervals[1]["weights"] and intervals[3]["p"] < 0.1
    assert len(read_weights(run)) == 2 and read_weights(run).items() <= good.items()
    after = query_rows(
        gxstore.resume("run", simulator=Quiz, intervals=5, workers=1), "FROM intervals WHERE number = 4"
    )[0]
    assert after["p"] is None and after["mean_score"] > intervals[3]["mean_score"] + 2
    pytest.importorskip("matplotlib")
    assert "FROM intervals" in gxstore.report(run, out="page.html").read_text()


@needs_torch
def test_intervals_sum_to_the_run_and_old_weights_are_deleted(trained):
    status, intervals = trained.status(), query_rows(trained, "FROM intervals ORDER BY number")
    assert sum(interval["frames"] for interval in intervals) == status["frames"]
    assert 0 < sum(interval["seconds"] for interval in intervals) <= status["seconds"]
    assert intervals[-1]["policy_loss"] < intervals[0]["policy_loss"] and intervals[0]["value_loss"] > 0
    assert read_weights(trained).keys() == {
        f"{name}.safetensors" for row in intervals[-2:] for name in row["weights"]
    }


@needs_torch
def test_evaluation_takes_the_ten_episodes_after_the_one_that_crosses_the_budget(trained):
    def list_evaluated_episodes(calls):
        return query_scalar(trained, "SELECT list(episode ORDER BY episode) FROM evaluation(?)", calls)

    assert list_evaluated_episodes(
        query_scalar(trained, "SELECT sum(calls)::INT - 1 FROM episodes WHERE episode <= 7")
    ) == [*range(8, 18)]
    assert list_evaluated_episodes(10**9) == [*range(50, 60)]


@needs_torch
def test_the_digest_is_independent_of_workers_stops_forks_and_corrupt_weights(trained):
    gxstore.plan(Quiz, out="resumed", episodes=35, **CPL | {"workers": 2})
    for path in Path("resumed/weights").iterdir():
        path.write_bytes(path.read_bytes()[:-1] + b"?")
    with pytest.raises(gxstore.DamageError, match="weights/"):
        gxstore.resume("resumed", simulator=Quiz, intervals=4)
    assert gxstore.repair("resumed", simulator=Quiz).remaining == []
    resumed = gxstore.resume("resumed", simulator=Quiz, intervals=4, workers=1)
    early = query_scalar(trained, "SELECT frames FROM episodes WHERE episode = 20")
    fork = gxstore.fork(trained.folder, at_frames=early, out="fork", simulator=Quiz, workers=1)
    assert get_digest(resumed) == get_digest(fork) == get_digest(trained)
    assert read_weights(resumed) == read_weights(fork) == read_weights(trained)


@needs_torch
@pytest.mark.parametrize("lookahead", [True, False])
def test_a_trained_run_plays_on_with_frozen_weights(trained, lookahead):
    run = gxstore.plan(Quiz, start_from=trained.folder, lookahead=lookahead, episodes=20, workers=1)
    assert run.status()["mean_score"] > 17
    assert query_scalar(run, "SELECT max(calls) FROM decisions") == (3 if lookahead else 1)
    assert read_weights(run).items() <= read_weights(trained).items()
    assert gxstore.export(run, out="best.json")[0][1].score == 20


@needs_torch
@pytest.mark.parametrize("planner", ["n-cpl", "pi-hiw"])
def test_learners_on_the_emulator_are_deterministic_and_replayable(planner):
    settings = {"planner": planner, "calls_per_decision": 4, "max_decisions": 20, "interval": 30}
    settings |= {"epochs": 1} if planner == "n-cpl" else {}
    settings |= {"replay": 40, "batch_size": 8, "episodes": 4}
    one, two = (gxstore.plan("qbert", workers=workers, **settings) for workers in (1, 2))
    assert get_digest(one) == get_digest(two)
    assert query_scalar(one, "SELECT policy_loss FROM intervals") > 0
    assert replay_in_gymnasium(one.trajectory(4).model_dump()) == one.status()["episode_scores"][3]


class TwoEndings(Quiz):
    """Action 0 terminates the episode, action 1 truncates it, and action 2 does both."""

    def step(self, action):
        self.asked += 1
        return 1, action in (0, 2), action in (1, 2)


class ConstantValueEvaluator(Evaluator):
    def evaluate_leaves(self, leaves):
        for leaf in leaves:
            assert leaf.frames
            leaf.value_estimate = 10


def create_context(game, **values):
    settings = PlanSettings.parse({"game": game if isinstance(game, str) else "toy_simulators:Quiz"} | values)
    bundle = create_bundle(settings, None if isinstance(game, str) else game)
    return PlannerContext(settings, bundle.simulator, bundle.codec, {})


def run_to_completion(generator):
    try:
        while True:
            next(generator)
    except StopIteration as stop:
        return stop.value


@needs_torch
def test_a_truncated_leaf_keeps_its_estimate_and_a_terminated_leaf_has_none():
    tree = Lookahead(create_context(TwoEndings, planner="cpl"), ConstantValueEvaluator(), None)
    children = [tree.get_child(tree.root, action) for action in range(4)]
    tree.back_up_values(optimistic=False)
    assert [tree.get_q_value(child) for child in children] == [1, 11, 1, 11]


@needs_torch
@pytest.mark.parametrize(
    ("ending", "td_bootstraps", "return_bootstraps"),
    [
        pytest.param((True, True, False), False, False, id="terminated"),
        pytest.param((True, True, True), False, False, id="terminated at the time limit"),
        pytest.param((True, False, True), True, True, id="time limit"),
        pytest.param((False, False, True), True, True, id="max_decisions"),
        pytest.param((True, None, None), False, False, id="game over, no flags logged"),
        pytest.param((False, None, None), True, False, id="max_decisions, no flags logged"),
    ],
)
def test_only_a_truncated_episode_bootstraps_its_value_targets(ending, td_bootstraps, return_bootstraps):
    import torch

    from gxstore.planning.learning.dataset import TransitionDataset
    from gxstore.planning.learning.frames import replay_frames
    from gxstore.planning.learning.networks import Network

    context = create_context(Quiz, planner="alphazero")
    episodes = [EpisodeRecord([0, 1], [1.0, 2.0], [[], []], *ending)] * 2
    run_to_completion(replay_frames(episodes, context, {}))
    network = Network(context, 0, None)
    torch.nn.init.constant_(network.head.weight, 0.1)
    last_value = network(torch.tensor([[[0.0, 0.0, 4.0]]]))[1].item()
    assert last_value > 0.1
    dataset = TransitionDataset(episodes, context, network, "cpu")
    last_return = 2 + 0.5 * last_value * return_bootstraps
    expected_returns = [1 + 0.5 * last_return, last_return] * 2
    assert dataset.compute_returns(network, 0.5).tolist() == pytest.approx(expected_returns)
    assert dataset.non_terminal.tolist() == [True, td_bootstraps] * 2


@needs_torch
@pytest.mark.parametrize(
    ("game", "planner", "network_index"),
    [(Quiz, "cpl", 0), (Quiz, "cpl", 1), (Quiz, "alphazero", 0), ("qbert", "pi-iw-plus", 0)],
)
def test_a_training_restarted_at_every_checkpoint_gives_the_same_result(
    monkeypatch, game, planner, network_index
):
    from gxstore.planning.learning import checkpoints, objectives

    monkeypatch.setattr(checkpoints, "MIN_CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(objectives, "MIN_VALUE_EXAMPLES", 0)
    monkeypatch.setattr(objectives, "DECISIONS_PER_UPDATE", 4)
    monkeypatch.setattr(objectives, "DECISIONS_PER_TARGET", 8)
    context = create_context(
        game, planner=planner, batch_size=8, replay=16, **({"epochs": 2} if planner == "cpl" else {})
    )
    policies = [[0.5, 0.5, 0.0, 0.0, 0.0, 0.0]] * 6
    episodes = [EpisodeRecord([action] * 6, [1.0] * 6, policies, False, False, True) for action in (1, 2, 3)]
    task = TrainingTask(
        TrainingJob(
            context.settings, 0, episodes, new_decision_count=4, device="cpu", network_index=network_index
        )
    )
    expected = run_to_completion(task.run(context))
    messages = []
    while True:
        context.frame_cache = {}
        generator = task.run(context)
        try:
            while not (report := next(generator)).checkpoint:
                pass
        except StopIteration as stop:
            assert stop.value == expected
            break
        generator.close()
        assert report.note not in messages
        messages.append(report.note)
        task = task._replace(checkpoint=report.checkpoint)
    assert messages[2:4] == ["replaying episode 3 of 3", "gradient step 1"]


@needs_torch
def test_repeated_stops_in_a_recovery_and_a_training_end_at_the_same_weights(monkeypatch, eager_commits):
    from gxstore.planning.learning import checkpoints, trainer

    settings = QUIZ | {"planner": "alphazero", "max_decisions": 4, "replay": 8, "batch_size": 32}
    uninterrupted = gxstore.plan(Quiz, out="uninterrupted", intervals=4, **settings)
    monkeypatch.setattr(checkpoints, "MIN_CHECKPOINT_SECONDS", 0)
    take_step = trainer.Trainer.take_step
    steps = []

    def take_step_and_signal(self, batch):
        take_step(self, batch)
        steps.append((self.objective.job.iteration, self.step_count))
        if len(steps) % 5 == 0:
            signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(trainer.Trainer, "take_step", take_step_and_signal)
    frames = query_scalar(uninterrupted, "SELECT frames FROM episodes WHERE episode = 4")
    with suppress(Interrupted):
        gxstore.fork(uninterrupted.folder, at_frames=frames, out="fork", simulator=Quiz, workers=1)
    for _ in range(6):
        with suppress(Interrupted):
            gxstore.resume("fork", simulator=Quiz, workers=1)
    assert steps == [(interval, step) for interval in range(4) for step in range(1, 9)]
    fork = gxstore.open("fork")
    assert (get_digest(fork), read_weights(fork)) == (get_digest(uninterrupted), read_weights(uninterrupted))


def test_without_torch_a_learner_names_the_install_command(monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    with pytest.raises(gxstore.GxError, match=r'pip install ".\[learning\]"'):
        gxstore.plan("pong", planner="n-cpl", out="run")
    assert not Path("run").exists()
