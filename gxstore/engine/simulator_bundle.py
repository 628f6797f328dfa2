"""The simulator and the user code that a run's settings stand for."""

from collections.abc import Mapping
from functools import partial
from types import MappingProxyType
from typing import Any, NamedTuple

from gxstore.engine.settings import Settings
from gxstore.schemas.action_file import Trajectory
from gxstore.simulators.check import check_simulator
from gxstore.simulators.codec import StateCodec
from gxstore.simulators.games import get_atari_kwargs, get_env_id, is_atari, is_env_id
from gxstore.simulators.protocol import Simulator, SimulatorFactory
from gxstore.simulators.user_code import Code, UserCode, create_simulator_factory, start_simulator
from gxstore.simulators.user_functions import create_simulator_with_cells
from gxstore.trajectories.replay_environments import ReplayEnvironment, create_replay_environment
from gxstore.workers.connection import connect

# Only states as long as the codec's reference are stored, and no pickle is this short.
UNSTORED_REFERENCE = b"\0"


class SimulatorBundle(NamedTuple):
    factory: SimulatorFactory
    simulator: Simulator
    codec: StateCodec
    # What a stored state depends on.
    identity: dict[str, str]
    # The user's simulator, as the user gave it.
    user_simulator: Code | None
    code: UserCode
    # For Atari: a trajectory without actions, which describes the game in plain Gymnasium.
    plain_environment: Trajectory | None = None

    def create_replay_environment(self) -> ReplayEnvironment:
        """Return a new environment at its start state, which shares nothing with `simulator`."""
        if self.plain_environment:
            return create_replay_environment(self.plain_environment, None)
        return start_simulator(self.factory)


def create_bundle(
    settings: Settings, user_simulator: Code | None, code: UserCode = MappingProxyType({})
) -> SimulatorBundle:
    """Return a bundle for replays. The simulator has the run's cell function only if that is in `code`."""
    factory = _create_factory(settings, user_simulator)
    if settings.cell_function and settings.cell_function in code:
        cell_function = code["cell_function"]
        factory = partial(create_simulator_with_cells, factory, cell_function, settings.cell_function)
    if not is_atari(settings.game):
        check_simulator(factory)
        simulator = start_simulator(factory)
        reference = UNSTORED_REFERENCE if is_env_id(settings.game) else simulator.clone()
        codec = StateCodec(reference or UNSTORED_REFERENCE)
        return SimulatorBundle(factory, simulator, codec, {}, user_simulator, code)
    from gxstore.simulators.atari import get_emulator_identity

    atari = start_simulator(factory)
    plain_environment = Trajectory(
        env_id=get_env_id(settings.game),
        env_kwargs=get_atari_kwargs(settings.frame_skip, settings.max_episode_frames),
        seed=settings.env_seed,
        actions=[],
    )
    identity = get_emulator_identity(settings.game)
    return SimulatorBundle(factory, atari, StateCodec(atari.clone()), identity, None, code, plain_environment)


def create_search_bundle(
    settings: Settings, user_simulator: Code | None, given: Mapping[str, Any]
) -> SimulatorBundle:
    """Return a bundle for a search. `given` has the user's values, which must name all of the run's code."""
    bundle = create_bundle(settings, user_simulator, settings.load_user_code(given))
    settings.check_simulator(bundle.simulator)
    if settings.cluster:
        connect(settings.cluster)
    return bundle


def _create_factory(settings: Settings, user_simulator: Code | None) -> SimulatorFactory:
    if is_atari(settings.game):
        from gxstore.simulators.atari import Atari

        return partial(Atari, settings.game, settings.frame_skip, settings.max_episode_frames)
    factory = create_simulator_factory(settings.game, user_simulator, settings.env_kwargs or {})
    return partial(_create_seeded_simulator, factory, settings.env_seed) if settings.env_seed else factory


def _create_seeded_simulator(factory: SimulatorFactory, env_seed: int) -> Any:
    simulator: Any = factory()
    simulator.reset = partial(simulator.reset, env_seed)
    return simulator
