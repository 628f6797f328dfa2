"""Evaluators that run frozen networks."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache

import torch
from torch import Tensor

from gxstore.planning.context import PlannerContext
from gxstore.planning.learning.networks import (
    MAX_INFERENCE_BATCH,
    Network,
    compute_expected_value,
    use_single_thread,
)
from gxstore.planning.node import Evaluator, Node

# Different actions often lead to equal frames, so the latest outputs are cached.
CACHE_SIZE = 2_048

Frames = tuple[bytes, ...]


class CriticalPathEvaluator(Evaluator):
    """Runs the policy only at nodes that are expanded, and the value in batches of new leaves."""

    def __init__(self, policy: Network, value: Network) -> None:
        self._policy = lru_cache(CACHE_SIZE)(
            lambda frames: _run_inference(policy, [frames])[0].softmax(1)[0].tolist()
        )
        self._value = value
        self._values: dict[Frames, float] = {}

    def get_prior(self, node: Node) -> Sequence[float] | None:
        node.prior = node.prior or self._policy(node.frames)
        return node.prior

    def evaluate_leaves(self, leaves: list[Node]) -> None:
        if len(self._values) > CACHE_SIZE:
            self._values.clear()
        uncached = list(dict.fromkeys(leaf.frames for leaf in leaves if leaf.frames not in self._values))
        for start in range(0, len(uncached), MAX_INFERENCE_BATCH):
            batch = uncached[start : start + MAX_INFERENCE_BATCH]
            self._values.update(zip(batch, _run_inference(self._value, batch)[1][:, 0].tolist(), strict=True))
        for leaf in leaves:
            leaf.value_estimate = self._values[leaf.frames]


class PerNodeEvaluator(Evaluator):
    """Runs one network on each new node, for its prior, its value and, if `sets_features`, its atoms."""

    def __init__(self, network: Network, sets_features: bool) -> None:
        @lru_cache(CACHE_SIZE)
        def compute_outputs(frames: Frames) -> tuple[list[float], float, bytes]:
            logits, value, hidden = _run_inference(network, [frames])
            return (
                logits.softmax(1)[0].tolist(),
                compute_expected_value(value).item(),
                (hidden.numpy() > 0).tobytes(),
            )

        self._compute_outputs = compute_outputs
        self._sets_features = sets_features

    def evaluate_node(self, node: Node) -> None:
        node.prior, node.value_estimate, active_units = self._compute_outputs(node.frames)
        if self._sets_features:
            node.features = active_units


@contextmanager
def open_evaluator(context: PlannerContext, weights: Sequence[bytes | None]) -> Iterator[Evaluator]:
    with use_single_thread():
        networks = [Network(context, index, file).eval() for index, file in enumerate(weights or [None])]
        if context.settings.network_type == "critical-path":
            yield CriticalPathEvaluator(*networks)
        else:
            yield PerNodeEvaluator(networks[0], context.settings.atoms == "learnt")


def _run_inference(network: Network, stacks: list[Frames]) -> tuple[Tensor, Tensor, Tensor]:
    frames = network.decode_frames([frame for stack in stacks for frame in stack])
    with torch.inference_mode():
        return network.forward(frames.view(len(stacks), -1, *frames.shape[1:]))
