"""The frames of logged episodes, rebuilt by replaying their actions. This module does not import torch."""

from collections.abc import Generator, Mapping
from compression import zstd

from gxstore.planning.context import PlannerContext
from gxstore.planning.learning.checkpoints import CheckpointTimer, encode_checkpoint
from gxstore.planning.state import EpisodeRecord
from gxstore.workers.protocol import TaskProgress


def replay_frames(
    episodes: list[EpisodeRecord], context: PlannerContext, checkpoint_parts: Mapping[str, bytes]
) -> Generator[TaskProgress, None, dict[str, bytes]]:
    """Fill `context.frame_cache` with each episode's frames, and return them as checkpoint parts.

    An episode in the worker's cache or in `checkpoint_parts` is not replayed. Checkpoints hold whole
    episodes only, because some simulators' states cannot be stored.
    """
    part_names = {tuple(episode.actions): f"frames.{index}" for index, episode in enumerate(episodes)}
    context.frame_cache = {
        actions: frames
        for actions, name in part_names.items()
        if (frames := context.frame_cache.get(actions) or checkpoint_parts.get(name))
    }
    parts = {part_names[actions]: frames for actions, frames in context.frame_cache.items()}
    timer = CheckpointTimer()
    for actions, name in part_names.items():
        if name in parts:
            continue
        message = f"replaying episode {len(parts) + 1:,} of {len(part_names):,}"
        root = context.create_root()
        context.restore_node(root)
        episode_frames = bytearray(root.frames[-1])
        for action in actions:
            context.simulator.step(action)
            episode_frames += context.capture_frame()
            yield TaskProgress(0, message)
        parts[name] = zstd.compress(episode_frames, level=1)
        context.frame_cache[actions] = parts[name]
        if timer.is_due() or len(parts) == len(part_names):
            yield TaskProgress(0, message, checkpoint=encode_checkpoint(parts))
            timer.start_next_period()
    return parts


def decompress_frames(episode: EpisodeRecord, context: PlannerContext) -> bytes:
    """Return the concatenated frames of a replayed episode, from its start state to its last state."""
    return zstd.decompress(context.frame_cache[tuple(episode.actions)])
