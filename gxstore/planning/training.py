"""Training at the end of an iteration, and retraining of weights that a run has deleted."""

from collections.abc import Generator, Mapping, Sequence
from typing import NamedTuple

from gxstore.engine.algorithm import RunContext
from gxstore.engine.weight_store import hash_weights
from gxstore.errors import GxError, MismatchError
from gxstore.planning.context import PlannerContext
from gxstore.planning.settings import PlanSettings
from gxstore.planning.state import EpisodeRecord, PlanState
from gxstore.schemas.events.planning import IterationCompleted
from gxstore.workers.protocol import TaskProgress

# A network's new safetensors file, and its mean losses by name.
type TrainingResult = tuple[bytes, dict[str, float]]


class TrainingJob(NamedTuple):
    """One network's training input. The last `new_decision_count` decisions are those of `iteration`."""

    settings: PlanSettings
    iteration: int
    episodes: list[EpisodeRecord]
    new_decision_count: int
    device: str
    network_index: int = 0
    weights: bytes | None = None


class TrainingTask(NamedTuple):
    job: TrainingJob
    checkpoint: bytes | None = None

    def __str__(self) -> str:
        return f"the training after interval {self.job.iteration}"

    def run(self, context: PlannerContext) -> Generator[TaskProgress, None, TrainingResult]:
        from gxstore.planning.learning.checkpoints import decode_checkpoint
        from gxstore.planning.learning.frames import replay_frames

        parts = decode_checkpoint(self.checkpoint)
        parts |= yield from replay_frames(self.job.episodes, context, parts)
        # Importing torch takes seconds, which a short invocation needs for the replay.
        from gxstore.planning.learning.trainer import train_network

        return (yield from train_network(self.job, context, parts))


def train_networks(
    state: PlanState, files_by_name: Mapping[str, bytes], context: RunContext
) -> tuple[list[bytes], dict[str, float]]:
    """Return each network's new file, and the losses by name. The networks are trained in parallel."""
    network_count = 2 if state.settings.network_type == "critical-path" else 1
    files: Sequence[bytes | None] = [files_by_name[name] for name in state.schedule.weights]
    assert isinstance(context.settings, PlanSettings)
    job = TrainingJob(
        settings=state.settings,
        iteration=state.schedule.interval,
        episodes=state.episodes,
        new_decision_count=state.schedule.decisions,
        device=context.settings.device,
    )
    tasks = [
        TrainingTask(job._replace(network_index=index, weights=files[index] if files else None))
        for index in range(network_count)
    ]
    results = list(context.map_tasks(tasks, "Training", network_count))
    all_losses = {name: loss for _, losses in results for name, loss in losses.items()}
    return [file for file, _ in results], all_losses


def recover_weights(names: list[str], context: RunContext) -> None:
    """Retrain from the log if a fork or a repair needs the deleted weights `names`.

    The journal keeps each iteration's result, so a resume repeats none of the finished trainings.
    """
    if all(name in context.weights for name in names):
        return
    files_by_name = dict(context.weights)
    for state, event in context.iterate_events():
        if not (isinstance(state, PlanState) and isinstance(event, IterationCompleted) and event.accepted):
            continue
        if not files_by_name.keys() >= set(state.schedule.weights):
            break
        files, _ = train_networks(state, files_by_name, context)
        if list(map(hash_weights, files)) != event.weights:
            raise MismatchError(
                f"The weights after interval {event.iteration} are missing, and retraining produced "
                "different ones. Use the CPU type, torch build and --device that made this run."
            )
        if event.weights == names:
            context.weights.add(files)
            return
        files_by_name = {name: files_by_name[name] for name in state.schedule.weights}
        files_by_name.update(zip(event.weights, files, strict=True))
    raise GxError("The initial weights of this run are missing. Start it again with --from.")
