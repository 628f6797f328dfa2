"""A narrow window and longer action repeats while the best score improves frequently.

Each improvement outdates the rollouts in flight, and repeated actions cover more distance.
"""

from pydantic import Field

from gxstore.engine.rng import Random
from gxstore.engine.settings import Count
from gxstore.explore.component import ComponentConfig, RequestModifier, RolloutRequest

# From so many restarts on, `min_narrow_window_after_restarts` applies.
MIN_RESTART_COUNT = 2


class FrequentImprovement(RequestModifier):
    name = "frequent-improvement"
    switch = "improvement_interval_threshold"

    class Config(ComponentConfig, frozen=True):
        improvement_interval_threshold: Count = Field(
            0, ge=0, description="Improvements fewer than so many rollouts apart are frequent."
        )
        narrow_window_divisor: int = Field(8, ge=1, description="Divides the window while they are.")
        min_narrow_window: int = Field(4, ge=1, description="The narrowest window.")
        min_narrow_window_after_restarts: int = Field(
            16, ge=1, description="The same, from the second restart on."
        )

    config: Config

    def limit_window(self, window: int) -> int:
        config = self.config
        counters = self.search.state.counters
        is_fixed = self.settings.window or self.settings.batch
        if (
            is_fixed
            or not window
            or not counters.is_improving_frequently(config.improvement_interval_threshold)
        ):
            return window
        has_restarted = counters.restart_count >= MIN_RESTART_COUNT
        min_window = config.min_narrow_window_after_restarts if has_restarted else config.min_narrow_window
        return max(window // config.narrow_window_divisor, min_window)

    def adjust_request(
        self, request: RolloutRequest, has_default_length: bool, random: Random
    ) -> RolloutRequest:
        threshold = self.config.improvement_interval_threshold
        if request.subgoal_id is None and self.counters.is_improving_frequently(threshold):
            return request._replace(high_repeat=True)
        return request
