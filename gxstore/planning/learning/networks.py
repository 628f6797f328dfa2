"""The learners' networks, and their files."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from gxstore.engine.rng import create_random_stream
from gxstore.features.atoms import FRAME_GRID
from gxstore.planning.context import STACKED_FRAMES, PlannerContext

VALUE_BINS = torch.linspace(-300, 300, 301)
DENSE_UNITS = 128
MAX_INFERENCE_BATCH = 64


class NetworkConfig(NamedTuple):
    # (channels, kernel size, stride) per layer. Outside Atari, one dense layer replaces them.
    convolutions: tuple[tuple[int, int, int], ...]
    hidden_units: int
    has_policy: bool = True
    value_outputs: int = 0
    renormalised: bool = False


LARGE = NetworkConfig(((32, 8, 4), (64, 4, 2), (64, 3, 1)), 512)
SMALL = NetworkConfig(((16, 8, 4), (32, 4, 2)), 256)
NETWORK_CONFIGS = {
    "critical-path": [LARGE, LARGE._replace(has_policy=False, value_outputs=1)],
    "policy": [SMALL],
    "binned-value": [SMALL._replace(value_outputs=len(VALUE_BINS), renormalised=True)],
    "scalar-value": [SMALL._replace(value_outputs=1)],
}


class Renormalisation(nn.Module):
    """Batch renormalisation without clipping: outputs follow the moving statistics, gradients the batch's."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.ones(shape))
        self.shift = nn.Parameter(torch.zeros(shape))
        self.register_buffer("mean", torch.zeros(shape))
        self.register_buffer("deviation", torch.ones(shape))

    def forward(self, inputs: Tensor) -> Tensor:
        normalised = (inputs - self.mean) / self.deviation
        if self.training:
            variance, mean = torch.var_mean(inputs, [0, *range(2, inputs.ndim)], correction=0, keepdim=True)
            deviation = (variance + 1e-3).sqrt()
            batch_normalised = (inputs - mean) / deviation * (deviation.detach() / self.deviation)
            normalised = batch_normalised + (normalised - batch_normalised).detach()
            self.mean = self.mean.lerp(mean[0].detach(), 0.01)
            self.deviation = self.deviation.lerp(deviation[0].detach(), 0.01)
        return torch.addcmul(self.shift, normalised, self.scale)


class Network(nn.Module):
    """The run's network `index`. If `file` is None, the weights are initialised from the run's seed."""

    def __init__(self, context: PlannerContext, index: int, file: bytes | None) -> None:
        super().__init__()
        config = NETWORK_CONFIGS[context.settings.network_type or ""][index]
        self.config = config
        self.is_atari = context.is_atari
        self.action_count = context.action_count * config.has_policy
        self._frame_shape = (
            (FRAME_GRID.height, FRAME_GRID.width)
            if self.is_atari
            else (len(context.create_root().frames[-1]) // np.float32().itemsize,)
        )
        seed = create_random_stream(context.settings.seed, index, "weights")()
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(int(seed * 2**53))
            self.trunk = nn.Sequential(*self._create_layers(context))
            self.head = nn.Linear(config.hidden_units, self.action_count + config.value_outputs)
            for layer in self.modules():
                if isinstance(layer, nn.Conv2d | nn.Linear):
                    nn.init.xavier_uniform_(layer.weight)
                    nn.init.zeros_(layer.get_parameter("bias"))
        if config.has_policy:  # A random value would outweigh small rewards from the first episode on.
            nn.init.zeros_(self.head.weight[self.action_count :])
        self._file_tensors: dict[str, Tensor] = {}
        if file:
            self.load_file(file)

    def load_file(self, file: bytes) -> None:
        """Load the weights, and keep the file's optimiser state for `restore_optimiser`."""
        self._file_tensors = safetensors.torch.load(file)
        self.load_state_dict({name: self._file_tensors[name] for name in self.state_dict()})

    def forward(self, frames: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the policy logits, value outputs and last hidden layer for a batch of frame stacks."""
        hidden = self.trunk(frames / 255 if self.is_atari else frames)
        outputs = self.head(hidden)
        return outputs[:, : self.action_count], outputs[:, self.action_count :], hidden

    def decode_frames(self, frames: list[bytes]) -> Tensor:
        """Return a row for each frame. An item of `frames` is one frame, or several concatenated."""
        joined = np.frombuffer(bytearray().join(frames), np.uint8 if self.is_atari else np.float32)
        return torch.from_numpy(joined.reshape(-1, *self._frame_shape))

    def to_file(self, optimiser: torch.optim.Optimizer | None = None) -> bytes:
        tensors = self.state_dict()
        for index, moments in (optimiser.state_dict()["state"] if optimiser else {}).items():
            tensors |= {f"optimiser.{index}.{name}": moment for name, moment in moments.items()}
        return encode_tensors(tensors)

    def restore_optimiser(self, optimiser: torch.optim.Optimizer) -> None:
        """Load into `optimiser` the state that was stored with the weights."""
        state: dict[int, dict[str, Tensor]] = {}
        for key in (key for key in self._file_tensors if key.startswith("optimiser.")):
            _, index, name = key.split(".")
            state.setdefault(int(index), {})[name] = self._file_tensors[key]
        optimiser.load_state_dict(optimiser.state_dict() | {"state": state})

    def _create_layers(self, context: PlannerContext) -> Iterator[nn.Module]:
        def create_activation(*shape: int) -> list[nn.Module]:
            return [*[Renormalisation(shape)] * self.config.renormalised, nn.ReLU(inplace=True)]

        if self.is_atari:
            channels = STACKED_FRAMES
            side = FRAME_GRID.width
            for filters, kernel, stride in self.config.convolutions:
                yield from (nn.Conv2d(channels, filters, kernel, stride), *create_activation(filters, 1, 1))
                channels = filters
                side = (side - kernel) // stride + 1
            yield nn.Flatten()
            features = channels * side * side
        else:
            inputs = self.decode_frames([*context.create_root().frames]).numel()
            features = DENSE_UNITS
            yield from (nn.Flatten(), nn.Linear(inputs, features), *create_activation(features))
        yield from (
            nn.Linear(features, self.config.hidden_units),
            *create_activation(self.config.hidden_units),
        )


def encode_tensors(tensors: Mapping[str, Tensor]) -> bytes:
    return safetensors.torch.save({name: tensor.cpu().contiguous() for name, tensor in tensors.items()})


def compute_expected_value(outputs: Tensor) -> Tensor:
    return outputs.softmax(1) @ VALUE_BINS if outputs.shape[1] > 1 else outputs.sum(1)


@contextmanager
def use_single_thread() -> Iterator[None]:
    """Limit torch to one thread, since floating-point results depend on the thread count."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(thread_count)
