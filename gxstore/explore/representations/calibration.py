"""A calibration: experiments on the emulator, from which a RAM layout and life-loss predictors are fitted."""

from itertools import islice

import numpy as np
from numpy.typing import NDArray

from gxstore.engine.algorithm import RunContext
from gxstore.engine.rng import (
    Random,
    generate_repeated_actions,
    sample_integer,
    sample_item,
    sample_permutation,
)
from gxstore.explore.representations.calibration_tasks import (
    INTERVENTION_STEPS,
    InterventionTask,
    LifeLossTask,
    RamTraceTask,
)
from gxstore.features.life_loss_predictors import LifeLossPredictor, fit_life_loss_predictors
from gxstore.features.ram_layout_fit import RamTrace

TRACE_STEPS = 250
TRACES_PER_BATCH = 4
INTERVENTION_COUNT = 48
LIFE_LOSS_ROLLOUT_COUNT = 12
LIFE_LOSS_ROLLOUT_STEPS = 160
REPEAT_PROBABILITY = 0.9
ACTIVITY = "Calibrating"


class Calibration:
    """Call `record_traces` first: the other experiments start from its states.

    `step_count` counts all steps.
    """

    def __init__(self, context: RunContext) -> None:
        self._context = context
        self._action_count = len(context.simulator.actions)
        self._states: list[bytes] = []
        self.traces: list[RamTrace] = []
        self.step_count = 0

    def record_traces(self, node_groups: list[list[int]], min_steps: float, random: Random) -> None:
        """Replay the approaches to nodes drawn from random groups, for at least `min_steps` steps."""
        while self.step_count < min_steps:
            tasks = [
                self._create_trace_task(sample_item(sample_item(node_groups, random), random), random)
                for _ in range(TRACES_PER_BATCH)
            ]
            for (rams, rewarded), states in self._context.map_tasks(tasks, ACTIVITY, len(tasks)):
                self.step_count += len(rams)
                self._states += states
                # The last step may have lost a life.
                if len(rams) > 2:
                    self.traces.append(RamTrace(rams[:-1], rewarded[:-1]))

    def count_action_responses(self, random: Random) -> NDArray[np.int64]:
        """Return, by RAM address, how many interventions changed the byte."""
        tasks = [
            InterventionTask(sample_item(self._states, random), self._sample_action_pair(random))
            for _ in range(INTERVENTION_COUNT)
        ]
        self.step_count += 2 * INTERVENTION_COUNT * INTERVENTION_STEPS
        return np.array(list(self._context.map_tasks(tasks, ACTIVITY, len(tasks))), np.int64).sum(axis=0)

    def fit_predictors(
        self, known: list[LifeLossPredictor], max_count: int, random: Random
    ) -> list[LifeLossPredictor]:
        """Play at random until a life is lost, and return the predictors that these rollouts support."""
        tasks = [
            LifeLossTask(self._states[index], self._sample_actions(LIFE_LOSS_ROLLOUT_STEPS, random))
            for index in sample_permutation(len(self._states), random)[:LIFE_LOSS_ROLLOUT_COUNT]
        ]
        results = list(self._context.map_tasks(tasks, ACTIVITY, len(tasks)))
        self.step_count += sum(len(rams) - 1 + has_lost_life for rams, has_lost_life in results)
        losses = [rams for rams, has_lost_life in results if has_lost_life]
        survivals = [rams for rams, has_lost_life in results if not has_lost_life]
        return fit_life_loss_predictors(
            losses, survivals + [trace.ram for trace in self.traces], known, max_count
        )

    def _create_trace_task(self, node: int, random: Random) -> RamTraceTask:
        """Logged actions cross regions more often than random ones, so the trace starts at an ancestor."""
        tree = self._context.get_tree()
        actions: list[int] = []
        while node and len(actions) < TRACE_STEPS:
            actions = tree.get_edge_actions(node) + actions
            node = tree.get_parent(node)
        if len(actions) < TRACE_STEPS // 5:
            actions += self._sample_actions(TRACE_STEPS, random)
        return RamTraceTask(self._context.states.get_restore_path(node), actions[: 4 * TRACE_STEPS])

    def _sample_actions(self, count: int, random: Random) -> list[int]:
        return list(islice(generate_repeated_actions(self._action_count, REPEAT_PROBABILITY, random), count))

    def _sample_action_pair(self, random: Random) -> tuple[int, int]:
        first = sample_integer(self._action_count, random)
        return first, (first + 1 + sample_integer(self._action_count - 1, random)) % self._action_count
