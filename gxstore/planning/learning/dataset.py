"""Training data, rebuilt from the log by replaying its episodes."""

from itertools import accumulate, batched
from typing import Any

import torch
from torch import Tensor

from gxstore.planning.context import PlannerContext
from gxstore.planning.learning.frames import decompress_frames
from gxstore.planning.learning.networks import MAX_INFERENCE_BATCH, Network, compute_expected_value
from gxstore.planning.state import EpisodeRecord


class TransitionDataset:
    """One transition per decision, in chronological order."""

    def __init__(
        self, episodes: list[EpisodeRecord], context: PlannerContext, network: Network, device: str
    ) -> None:
        self._episodes = episodes
        self._device = device
        self._frames = network.decode_frames(
            [decompress_frames(episode, context) for episode in episodes]
        ).to(device)
        self._stack_offsets = torch.arange(len(context.create_root().frames), device=device).flip(0)
        starts: list[int] = []
        frame_indices: list[int] = []
        is_terminal: list[bool] = []
        for index, episode in enumerate(episodes):
            # An episode has one more frame than it has actions.
            start = len(frame_indices) + index
            step_count = len(episode.actions)
            starts += [start] * step_count
            frame_indices += range(start, start + step_count)
            is_terminal += [False] * (step_count - 1) + [episode.ends_in_terminal_state]

        def create_tensor(values: list[Any]) -> Tensor:
            return torch.tensor(values, device=device)

        self._starts = create_tensor(starts)
        self._frame_indices = create_tensor(frame_indices)
        self.non_terminal = ~create_tensor(is_terminal)
        self.actions = create_tensor([action for episode in episodes for action in episode.actions])
        self.rewards = create_tensor([reward for episode in episodes for reward in episode.rewards])
        self.policies = create_tensor([policy for episode in episodes for policy in episode.policies])

    def __len__(self) -> int:
        return len(self.actions)

    def get_states(self, indices: Tensor, step_offset: int = 0) -> Tensor:
        """Return the frame stacks before the decisions `indices` or, with `step_offset` 1, after them."""
        stacks = self._frames[
            (self._frame_indices[indices, None] + step_offset - self._stack_offsets).maximum(
                self._starts[indices, None]
            )
        ]
        # Convolutions train a quarter faster on this layout.
        return stacks.contiguous(memory_format=torch.channels_last) if stacks.ndim == 4 else stacks

    def compute_returns(self, network: Network, discount: float) -> Tensor:
        """Return each decision's discounted return. `network` values a truncated episode's last state."""
        episode_stops = list(accumulate(len(episode.actions) for episode in self._episodes))
        truncated_stops = [
            stop
            for stop, episode in zip(episode_stops, self._episodes, strict=True)
            if episode.truncated and not episode.terminated
        ]
        final_values: dict[int, float] = {}
        network.eval()  # Training mode would update the renormalisation statistics.
        with torch.no_grad():
            for stops in batched(truncated_stops, MAX_INFERENCE_BATCH, strict=False):
                outputs = network(self.get_states(torch.tensor(stops) - 1, step_offset=1))[1]
                final_values.update(zip(stops, compute_expected_value(outputs.cpu()).tolist(), strict=True))
        network.train()
        returns: list[float] = []
        for stop, episode in zip(episode_stops, self._episodes, strict=True):
            returns += _discount_rewards(episode.rewards, discount, final_values.get(stop, 0.0))
        return torch.tensor(returns, device=self._device)


def _discount_rewards(rewards: list[float], discount: float, final_value: float) -> list[float]:
    """Return the return from each step, where `final_value` is the value of the state after the last."""
    backward_returns = accumulate(
        reversed(rewards), lambda later, reward: reward + discount * later, initial=final_value
    )
    return list(backward_returns)[:0:-1]
