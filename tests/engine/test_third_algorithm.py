"""A new kind of run needs only its own definitions and one registration."""

from pathlib import Path
from typing import Annotated, ClassVar, NamedTuple
from unittest.mock import patch

import pyarrow as pa
import pytest
from helpers import get_digest, query_rows, query_scalar
from toy_simulators import LargeGrid

import gxstore
from gxstore.engine.algorithm import AlgorithmSpec
from gxstore.engine.rng import create_random_stream, sample_integer
from gxstore.engine.settings import Settings
from gxstore.progress import ignore_progress
from gxstore.runs.registry import ALGORITHMS, register_algorithm
from gxstore.runs.start import start
from gxstore.schemas.events import registry
from gxstore.schemas.events.registry import COLUMN_TYPES, Actions, Column, Float, Int32, Int64


class ShootingSettings(Settings, frozen=True):
    PRESET: ClassVar = "preset"
    PRESETS: ClassVar = {"default": {}}
    preset: str = "default"
    horizon: int = 20


class SequenceEvaluated(NamedTuple):
    parent: Annotated[int | None, Column(COLUMN_TYPES["parent"])]
    actions: Actions
    score: Float
    depth: Annotated[int, Column(COLUMN_TYPES["depth"])]
    frames: Int64
    distinct_action_count: Int32


class SequenceTask(NamedTuple):
    seed: int
    task_id: int
    length: int

    def run(self, context):
        simulator, codec = context
        random = create_random_stream(self.seed, self.task_id, "shooting")
        actions = [sample_integer(len(simulator.actions), random) for _ in range(self.length)]
        simulator.reset()
        score = float(sum(simulator.step(action)[0] for action in actions))
        return actions, score, codec.pack(simulator.clone())


class RandomShooting:
    """Evaluates random action sequences from reset. Node 0 is the empty sequence, and the others' parent."""

    def __init__(self, settings, tables, code):
        self.settings = settings
        self.scores = tables["scores"]["score"].to_pylist() if tables else []

    merged = node_count = property(lambda self: len(self.scores))
    issued = property(lambda self: self.merged + 2)
    frames = property(lambda self: max(self.merged - 1, 0) * self.settings.horizon)

    def apply(self, event):
        if isinstance(event, SequenceEvaluated):
            self.scores.append(event.score)

    def propose(self, context):
        return iter(())

    def create_task(self, task_id, context):
        return SequenceTask(self.settings.seed, task_id, self.settings.horizon if task_id else 0)

    def merge(self, result, context):
        actions, score, state = result
        context.states.add(state)
        yield SequenceEvaluated(
            parent=0 if self.scores else None,
            actions=actions,
            score=score,
            depth=len(actions),
            frames=self.frames + len(actions),
            distinct_action_count=len(set(actions)),
        )

    def get_metrics(self):
        return {"frames": self.frames, "best_score": max(self.scores, default=None)}

    def to_snapshot(self):
        return {"scores": pa.table({"score": pa.array(self.scores, pa.float64())})}

    def get_needed_nodes(self):
        return []

    def get_needed_weights(self):
        return []

    def estimate_memory(self):
        return {"scores": 8 * len(self.scores)}


SHOOTING = AlgorithmSpec(
    name="shooting",
    settings=ShootingSettings,
    create_algorithm=RandomShooting,
    create_task_context=lambda settings, simulator, codec, code: (simulator, codec),
    get_versions=lambda settings, code: {"shooting": 1},
)


@pytest.fixture(autouse=True)
def register_shooting(snapshot_at_each_stop):
    """Register the algorithm and its event type for one test."""
    with (
        patch.dict(ALGORITHMS),
        patch.dict(COLUMN_TYPES),
        patch.dict(registry.EVENT_TYPES),
        patch.dict(registry.EVENT_TYPES_BY_KIND),
    ):
        registry.register_event("evaluated", creates_node=True)(SequenceEvaluated)
        register_algorithm(SHOOTING)
        yield


def run_shooting(directory, frames):
    return start(SHOOTING, LargeGrid, directory, False, {"frames": frames, "workers": 1}, ignore_progress)


def test_it_runs_resumes_verifies_and_shows_in_sql():
    expected = get_digest(run_shooting("uninterrupted", 10_000))
    run_shooting("run", 500)
    run = gxstore.resume("run", simulator=LargeGrid, frames=10_000, workers=1)
    assert (run.status()["kind"], get_digest(run)) == ("shooting", expected)
    assert gxstore.verify("run", simulator=LargeGrid) == []
    rows = query_rows(run, "SELECT actions, distinct_action_count FROM events WHERE kind = 'evaluated'")
    assert len(rows) == 501
    assert all(row["distinct_action_count"] == len(set(row["actions"])) for row in rows)
    assert run.best().score == query_scalar(run, "SELECT max(score) FROM events") > 0


def test_it_is_forked_repaired_and_compacted():
    expected = get_digest(run_shooting("run", 1_000))
    fork = gxstore.fork("run", at_frames=400, out="fork", simulator=LargeGrid, workers=1)
    assert get_digest(fork) == expected
    max(Path("fork").glob("log/*")).unlink()
    assert gxstore.repair("fork", simulator=LargeGrid).remaining == []
    gxstore.compact("fork")
    assert get_digest(gxstore.resume("fork", simulator=LargeGrid, workers=1)) == expected
