"""A trajectory, with the arguments that its writer needs to replay it."""

from collections.abc import Iterator
from typing import NamedTuple

from gxstore.progress import ProgressCallback
from gxstore.schemas.action_file import Trajectory
from gxstore.simulators.protocol import StepResult
from gxstore.simulators.user_code import Code
from gxstore.trajectories.replay import play_checked
from gxstore.trajectories.replay_environments import (
    Observations,
    ReplayEnvironment,
    create_replay_environment,
)


class ExportSource(NamedTuple):
    trajectory: Trajectory
    simulator: Code | None
    progress_callback: ProgressCallback
    observations: Observations = "ram"

    def create_environment(self) -> ReplayEnvironment:
        return create_replay_environment(self.trajectory, self.simulator, self.observations)

    def iterate_steps(self, environment: ReplayEnvironment) -> Iterator[StepResult]:
        return play_checked(self.trajectory, environment, self.progress_callback)
