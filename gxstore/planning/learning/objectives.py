"""What each network is trained on: its sequence of batches, and the losses of one batch."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import NamedTuple, override

import torch
from torch import Tensor
from torch.nn import functional

from gxstore.engine.rng import create_random_stream
from gxstore.planning.learning.dataset import TransitionDataset
from gxstore.planning.learning.networks import VALUE_BINS, Network
from gxstore.planning.training import TrainingJob

VALUE_DISCOUNT = 0.99
DECISIONS_PER_UPDATE = 32
DECISIONS_PER_TARGET = 10_000
MIN_VALUE_EXAMPLES = 256
MIN_POLICY_EXAMPLES = 100


class Batch(NamedTuple):
    indices: Tensor
    # The target network is renewed when this changes.
    target_version: int = 0


class Objective(ABC):
    def __init__(self, network: Network, dataset: TransitionDataset, job: TrainingJob) -> None:
        self.network = network
        self.dataset = dataset
        self.job = job
        self.settings = job.settings
        seed = create_random_stream(job.settings.seed, job.iteration, f"batches {job.network_index}")()
        self.generator = torch.Generator().manual_seed(int(seed * 2**53))

    @abstractmethod
    def generate_batches(self) -> Iterator[Batch]:
        """Yield one batch per gradient step. They do not depend on the weights, so a resume can skip some."""

    @abstractmethod
    def compute_losses(self, batch: Batch) -> dict[str, Tensor]:
        """Return the losses by name."""

    def state_dict(self) -> dict[str, Tensor]:
        """Return the state that `compute_losses` keeps between batches."""
        return {}

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:  # noqa: B027
        """Restore the result of `state_dict`. Other keys are ignored."""

    def sample_indices(self, example_count: int) -> Tensor:
        """Sample with replacement from the latest `replay` of the first `example_count` dataset."""
        first = max(example_count - self.settings.replay, 0)
        return torch.randint(first, example_count, (self.settings.batch_size,), generator=self.generator)


class ActionImitation(Objective):
    """The critical-path policy: `epochs` passes over the actions that were played."""

    @override
    def generate_batches(self) -> Iterator[Batch]:
        first = max(len(self.dataset) - self.settings.replay, 0)
        for _ in range(self.settings.epochs):
            order = first + torch.randperm(len(self.dataset) - first, generator=self.generator)
            yield from map(Batch, torch.split(order, self.settings.batch_size))

    @override
    def compute_losses(self, batch: Batch) -> dict[str, Tensor]:
        logits = self.network(self.dataset.get_states(batch.indices))[0]
        return {"policy": functional.cross_entropy(logits, self.dataset.actions[batch.indices])}


class TemporalDifference(Objective):
    """The critical-path value: `value_steps` per DECISIONS_PER_UPDATE decisions, on the data up to there."""

    _target: Network
    _target_version: int
    # By decision. NaN until it is computed.
    _td_targets: Tensor

    def __init__(self, network: Network, dataset: TransitionDataset, job: TrainingJob) -> None:
        super().__init__(network, dataset, job)
        self._renew_target(0)

    @override
    def generate_batches(self) -> Iterator[Batch]:
        for example_count in range(DECISIONS_PER_UPDATE, len(self.dataset) + 1, DECISIONS_PER_UPDATE):
            target_version = (example_count - DECISIONS_PER_UPDATE) // DECISIONS_PER_TARGET
            for _ in range(self.settings.value_steps * (example_count > MIN_VALUE_EXAMPLES)):
                yield Batch(self.sample_indices(example_count), target_version)

    @override
    def compute_losses(self, batch: Batch) -> dict[str, Tensor]:
        if batch.target_version != self._target_version:
            self._renew_target(batch.target_version)
        dataset = self.dataset
        indices = batch.indices.to(self.job.device)
        # The target network is frozen, so each decision's target is computed once.
        if len(missing := indices[self._td_targets[indices].isnan()]):
            next_values = self._target(dataset.get_states(missing, step_offset=1))[1][:, 0]
            next_values = next_values * dataset.non_terminal[missing]
            self._td_targets[missing] = dataset.rewards[missing] + VALUE_DISCOUNT * next_values
        values = self.network(dataset.get_states(indices))[1][:, 0]
        return {"value": functional.huber_loss(values, self._td_targets[indices])}

    @override
    def state_dict(self) -> dict[str, Tensor]:
        state = {"td_targets": self._td_targets, "target_version": torch.tensor(self._target_version)}
        return state | self._target.state_dict(prefix="target.")

    @override
    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        self._td_targets.copy_(state["td_targets"])
        self._target_version = int(state["target_version"])
        self._target.load_state_dict({name: state[f"target.{name}"] for name in self._target.state_dict()})

    def _renew_target(self, version: int) -> None:
        self._target_version = version
        self._target = copy.deepcopy(self.network).requires_grad_(False)
        self._td_targets = torch.full_like(self.dataset.rewards, math.nan)


class LookaheadImitation(Objective):
    """The pi-* planners and AlphaZero: one step for each decision of the iteration."""

    def __init__(self, network: Network, dataset: TransitionDataset, job: TrainingJob) -> None:
        super().__init__(network, dataset, job)
        self._returns = dataset.compute_returns(network, self.settings.discount)

    @override
    def generate_batches(self) -> Iterator[Batch]:
        if len(self.dataset) >= min(MIN_POLICY_EXAMPLES, self.settings.replay):
            for _ in range(self.job.new_decision_count):
                yield Batch(self.sample_indices(len(self.dataset)))

    @override
    def compute_losses(self, batch: Batch) -> dict[str, Tensor]:
        logits, value, _ = self.network(self.dataset.get_states(batch.indices))
        losses = {"policy": functional.cross_entropy(logits, self.dataset.policies[batch.indices])}
        returns = self._returns[batch.indices]
        if value.shape[1] == 1:
            losses["value"] = functional.mse_loss(value[:, 0], returns) / 2
        elif value.shape[1]:
            bins = VALUE_BINS.to(self.job.device)
            distances = (returns.clamp(bins[0], bins[-1])[:, None] - bins).abs() / (bins[1] - bins[0])
            losses["value"] = functional.cross_entropy(value, (1 - distances).relu())
        return losses
