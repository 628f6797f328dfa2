"""The gradient steps of one network after an iteration, with checkpoints."""

import math
from collections.abc import Generator, Mapping
from itertools import islice
from statistics import fmean

import safetensors.torch
import torch

from gxstore.errors import GxError
from gxstore.planning.context import PlannerContext
from gxstore.planning.learning.checkpoints import CheckpointTimer, encode_checkpoint
from gxstore.planning.learning.dataset import TransitionDataset
from gxstore.planning.learning.networks import Network, encode_tensors, use_single_thread
from gxstore.planning.learning.objectives import (
    ActionImitation,
    Batch,
    LookaheadImitation,
    Objective,
    TemporalDifference,
)
from gxstore.planning.training import TrainingJob, TrainingResult
from gxstore.workers.protocol import TaskProgress

WEIGHT_DECAY = 0.001
LOSS_PREFIX = "losses."


class Trainer:
    """A network, its optimiser, its objective, and the losses of the gradient steps so far."""

    def __init__(self, job: TrainingJob, context: PlannerContext) -> None:
        settings = job.settings
        network = Network(context, job.network_index, job.weights).to(job.device)
        dataset = TransitionDataset(job.episodes, context, network, job.device)
        self.objective: Objective
        self._optimiser: torch.optim.Optimizer
        if settings.network_type == "critical-path":
            objective_type = ActionImitation if network.config.has_policy else TemporalDifference
            self.objective = objective_type(network, dataset, job)
            self._optimiser = torch.optim.Adam(
                network.parameters(), settings.learning_rate, eps=1e-7, fused=True
            )
        else:
            self.objective = LookaheadImitation(network, dataset, job)
            self._optimiser = torch.optim.RMSprop(
                network.parameters(), settings.learning_rate, alpha=0.99, eps=0.1, weight_decay=WEIGHT_DECAY
            )
        network.restore_optimiser(self._optimiser)
        self._network = network
        # The critical-path policy has a new optimiser in each iteration, and no gradient clipping.
        self._keeps_optimiser = not isinstance(self.objective, ActionImitation)
        self._gradient_clip = settings.gradient_clip if self._keeps_optimiser else None
        self._losses: dict[str, list[float]] = {}

    @property
    def step_count(self) -> int:
        return max(map(len, self._losses.values()), default=0)

    def take_step(self, batch: Batch) -> None:
        losses = self.objective.compute_losses(batch)
        self._optimiser.zero_grad()
        torch.autograd.backward(list(losses.values()))
        if self._gradient_clip:
            torch.nn.utils.clip_grad_norm_(self._network.parameters(), self._gradient_clip)
        self._optimiser.step()
        for name, loss in losses.items():
            if not math.isfinite(loss.item()):
                raise GxError("Training has diverged. Fork the run with a lower --learning-rate.")
            self._losses.setdefault(name, []).append(loss.item())

    def save_parts(self) -> dict[str, bytes]:
        """Return the checkpoint parts from which `load_parts` continues bit for bit."""
        losses = {
            LOSS_PREFIX + name: torch.tensor(values, dtype=torch.float64)
            for name, values in self._losses.items()
        }
        return {
            "network": self._network.to_file(self._optimiser),
            "progress": encode_tensors(self.objective.state_dict() | losses),
        }

    def load_parts(self, parts: Mapping[str, bytes]) -> None:
        self._network.load_file(parts["network"])
        self._network.restore_optimiser(self._optimiser)
        progress = safetensors.torch.load(parts["progress"])
        self.objective.load_state_dict(progress)
        self._losses = {
            name.removeprefix(LOSS_PREFIX): values.tolist()
            for name, values in progress.items()
            if name.startswith(LOSS_PREFIX)
        }

    def build_result(self) -> TrainingResult:
        file = self._network.to_file(self._optimiser if self._keeps_optimiser else None)
        return file, {name: fmean(values) for name, values in self._losses.items()}


def train_network(
    job: TrainingJob, context: PlannerContext, checkpoint_parts: Mapping[str, bytes]
) -> Generator[TaskProgress, None, TrainingResult]:
    """Take the gradient steps that `checkpoint_parts` lacks. The episodes must be replayed already."""
    with use_single_thread():
        trainer = Trainer(job, context)
        if "network" in checkpoint_parts:
            trainer.load_parts(checkpoint_parts)
        timer = CheckpointTimer()
        for batch in islice(trainer.objective.generate_batches(), trainer.step_count, None):
            trainer.take_step(batch)
            checkpoint = None
            if timer.is_due():
                checkpoint = encode_checkpoint({**checkpoint_parts, **trainer.save_parts()})
                timer.start_next_period()
            yield TaskProgress(0, f"gradient step {trainer.step_count:,}", checkpoint)
        return trainer.build_result()
