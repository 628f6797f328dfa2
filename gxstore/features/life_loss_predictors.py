"""RAM predicates that predict a life loss. Most games decrement lives only after a long animation."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

BITS = [1 << bit for bit in range(8)]
# The (mask, value) predicates on a byte: each bit set, each bit clear, and each of the 256 values.
PREDICATES = [(bit, value) for bit in BITS for value in (bit, 0)] + [(255, value) for value in range(256)]
MAX_LEAD_STEPS = 100
# A predicate needs the same lead time, within LEAD_TOLERANCE steps, before MIN_SUPPORT life losses.
LEAD_TOLERANCE = 1
MIN_SUPPORT = 3
# A new predictor must save this many steps beyond those that the selected ones save.
MIN_SAVED_STEPS = 24

Ram = NDArray[np.uint8]


class LifeLossPredictor(NamedTuple):
    """Once RAM[address] & mask == value, a life is lost within `lead_steps` steps."""

    address: int
    mask: int
    value: int
    lead_steps: int

    def matches(self, ram: memoryview) -> bool:
        return ram[self.address] & self.mask == self.value


def fit_life_loss_predictors(
    life_loss_traces: Sequence[Ram],
    other_traces: Sequence[Ram],
    previous_predictors: Sequence[LifeLossPredictor],
    max_count: int,
) -> list[LifeLossPredictor]:
    """Return up to `max_count` predictors, chosen greedily by the steps that they save.

    Each trace has the RAM at every step of a rollout; those in `life_loss_traces` end in a life loss. Each of
    `previous_predictors` is kept unless a trace contradicts it.
    """
    traces = [*life_loss_traces, *other_traces]
    lead_times = np.array([_compute_lead_times(ram) for ram in traces])
    max_leads = lead_times.max(axis=0)
    life_loss_leads = lead_times[: len(life_loss_traces)]
    support = (life_loss_leads >= max_leads - LEAD_TOLERANCE).sum(axis=0)
    is_valid = (support >= MIN_SUPPORT) & (max_leads <= MAX_LEAD_STEPS)
    predictors = list[LifeLossPredictor]()
    saved_steps = np.zeros((len(life_loss_traces), 1, 1), int)

    def add_predictor(address: int, predicate_index: int, lead_steps: int) -> None:
        predictors.append(LifeLossPredictor(address, *PREDICATES[predicate_index], lead_steps))
        np.maximum(
            saved_steps[:, 0, 0], life_loss_leads[:, address, predicate_index], out=saved_steps[:, 0, 0]
        )

    for address, mask, value, lead_steps in previous_predictors:
        if (
            max_leads[address, predicate_index := PREDICATES.index((mask, value))]
            <= lead_steps + LEAD_TOLERANCE
        ):
            add_predictor(address, predicate_index, lead_steps)
    while len(predictors) < max_count:
        additional_steps = is_valid * np.maximum(life_loss_leads - saved_steps, 0).sum(axis=0)
        address, predicate_index = divmod(int(additional_steps.argmax()), len(PREDICATES))
        if additional_steps[address, predicate_index] < MIN_SAVED_STEPS:
            break
        add_predictor(address, predicate_index, int(max_leads[address, predicate_index]))
    return predictors[:max_count]


def _compute_lead_times(ram: Ram) -> NDArray[np.int16]:
    """Return, by address and predicate, the steps from its first match to the end (0 for step 0)."""
    by_value = np.zeros((ram.shape[1], 256), np.int16)
    np.maximum.at(
        by_value, (np.arange(ram.shape[1]), ram), np.arange(len(ram), 0, -1, dtype=np.int16)[:, None]
    )
    by_bit = [by_value[:, np.arange(256) & bit == value].max(axis=1) for bit, value in PREDICATES[:-256]]
    return np.column_stack([*by_bit, by_value]) % len(ram)
