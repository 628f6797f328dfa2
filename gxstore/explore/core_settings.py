"""The settings of Go-Explore that belong to no single component. Every component may read them."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from gxstore.engine.settings import Count, Role, Settings, Word
from gxstore.simulators.ale_lives import GAMES_WITHOUT_LIFE_COUNTER
from gxstore.simulators.games import is_atari

MAX_ROLLOUT_STEPS = 10_000
MAX_GRID = (160, 210, 255)
DOMAIN_GAMES = ("montezuma_revenge", "pitfall")
CELL_FAMILIES = ("dynamic", "domain", "auto", "custom")


class CoreSettings(Settings, frozen=True, extra="allow"):
    """The defaults are the thesis's. Extra values are the settings of the user's components."""

    PRESET = "preset"
    CODE_SETTINGS = ("cell_function", "weight_function", "policy_function", "components")

    preset: Annotated[Literal["fast", "thesis", "nature"], Word] = Field(
        "fast", description="The settings to start from: fast, thesis or nature."
    )
    cells: Annotated[str, Word] = Field(
        "8x11x8", description="WIDTHxHEIGHTxDEPTH of the downscaled screen, dynamic, domain or auto."
    )
    weighting: Annotated[Literal["score-levels", "thesis", "nature", "custom"], Word] = Field(
        "thesis", description="The selection weights: score-levels, thesis or nature."
    )
    selection: Annotated[Literal["uniform", "roulette", "stochastic-acceptance"], Word] = Field(
        "stochastic-acceptance", description="The sampler: uniform, roulette or stochastic-acceptance."
    )
    policy: Annotated[Literal["random", "custom"], Word] = Field(
        "random", description="random, or custom where you give a policy. It follows from the other settings."
    )
    weight_function: str | None = Field(
        None, description="Your function from a cell's counts to its weight: file.py:name or module:name."
    )
    policy_function: str | None = Field(
        None, description="Your function from a state to an action: file.py:name or module:name."
    )
    components: str | None = Field(
        None, description="Your component classes, as file.py:Name or module:Name with commas between them."
    )
    steps: Count = Field(100, ge=1, le=MAX_ROLLOUT_STEPS, description="Steps in one rollout.")
    max_steps: Count = Field(
        MAX_ROLLOUT_STEPS, ge=1, le=MAX_ROLLOUT_STEPS, description="Rewards extend no rollout beyond this."
    )
    window: int | None = Field(
        None, ge=1, le=65_536, description="Rollouts in flight. Without it, 8 at first, growing to 1,024."
    )
    window_growth: Count = Field(64, ge=1, description="The window grows by one after so many rollouts.")
    batch: int | None = Field(
        None, ge=1, le=65_536, description="Select this many cells with frozen weights, in place of a window."
    )
    max_cells: Annotated[Count | None, Role.LIMIT] = Field(None, ge=1, description="Stop at this many cells.")

    @field_validator("cells")
    @classmethod
    def _check_cells(cls, cells: str) -> str:
        if cells in CELL_FAMILIES:
            return cells
        sizes = [int(size) for size in cells.split("x")] if re.fullmatch(r"\d+x\d+x\d+", cells) else [0]
        if not all(1 <= size <= max_size for size, max_size in zip(sizes, MAX_GRID, strict=False)):
            raise ValueError(
                "write WIDTHxHEIGHTxDEPTH, from 1x1x1 to 160x210x255, or dynamic, domain or auto"
            )
        return "x".join(map(str, sizes))

    @model_validator(mode="after")
    def _check_core_settings(self) -> Self:
        if not is_atari(self.game) and self.cells not in ("domain", "custom"):
            raise ValueError(
                "Outside Atari, cells come from the simulator or --cell-function. Leave out --cells"
            )
        if self.cells == "domain" and is_atari(self.game) and self.game not in DOMAIN_GAMES:
            raise ValueError(f"Only {' and '.join(DOMAIN_GAMES)} have domain cells. Choose other --cells")
        if self.window and self.batch:
            raise ValueError("window and batch exclude each other. Set one of them to none")
        return self

    @property
    def has_score_levels(self) -> bool:
        return self.weighting == "score-levels"

    @property
    def has_no_life_counter(self) -> bool:
        """Whether this is an Atari game without lives. Most of those are played against a clock."""
        return self.game in GAMES_WITHOUT_LIFE_COUNTER
