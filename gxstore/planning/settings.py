"""The planners' settings. The defaults are Rollout-IW's, as N-CPL uses it."""

from collections.abc import Mapping
from math import comb
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from gxstore.engine.settings import Count, Role, Settings, Word, format_setting_name, normalize_word
from gxstore.errors import GxError, UnusedSettingError
from gxstore.extras import import_extra, require_packages
from gxstore.planning.presets import NETWORK_TYPES, PRESETS
from gxstore.simulators.games import find_game, is_atari, is_env_id
from gxstore.simulators.user_code import UserCode, get_code_name

DEFAULT_EPISODES = 10
DEFAULT_CALLS = 22_000_000
BUDGETS = ("episodes", "total_calls", "intervals", "frames")
# The number of atoms that are true in one state, and the limit on one state's sets of atoms.
TRUE_ATOM_COUNTS = {"pixels": 7_056, "tiles": 600, "learnt": 256, "ram": 128}
MAX_ATOM_SETS = 1_000_000
NODE_BYTES = 2_000
FRAME_BYTES = 7_100
MAX_TREE_BYTES = 1_500_000_000
TRAINING_SETTINGS = (
    *("interval", "interval_episodes", "rejection_p", "learning_rate"),
    *("batch_size", "replay", "gradient_clip", "device"),
)


class PlanSettings(Settings, frozen=True):
    PRESET = "planner"
    PRESETS = PRESETS
    CODE_SETTINGS = ("cell_function", "planner")
    MORE_WORKERS = "Each plays one episode. For more, raise --episodes or a learner's --interval-episodes."

    planner: str = Field(description=f"{', '.join(PRESETS)}, or your own as file.py:name or module:name.")
    frame_skip: int = Field(15, ge=1, le=60, description="Frames in one step, or call.")
    calls_per_decision: Count = Field(100, ge=1, description="New simulator steps in one lookahead.")
    max_decisions: Count = Field(
        1_200, ge=1, le=400_000, description="An episode ends after this number of actions."
    )
    atoms: Annotated[Literal["pixels", "ram", "tiles", "own", "learnt"] | None, Word] = Field(
        None, description="pixels (the default on Atari), ram, tiles, own (elsewhere) or learnt (pi-*)."
    )
    width: int = Field(
        1, ge=1, le=100, description="A state is novel if a set of this many of its atoms is new."
    )
    novelty: Annotated[Literal["classic", "depth"] | None, Word] = Field(
        "classic", description="classic, depth, or none to prune nothing."
    )
    horizon: Count | None = Field(100, ge=1, description="The maximum depth of a lookahead.")
    max_nodes: Count | None = Field(None, ge=2, description="The maximum node count of the tree.")
    discount: float = Field(1, gt=0, le=1, description="The discount factor of rewards in the lookahead.")
    walk_steps: int = Field(10, ge=0, le=1_000, description="mcts and rtdp: the length of a random walk.")
    curiosity: float = Field(1.414, ge=0, le=1e6, description="mcts and alphazero: the exploration constant.")
    lookahead: bool = Field(True, description="Without it, actions are drawn from the policy.")
    learning: bool = Field(True, description="Learners: without it, the weights are frozen.")
    interval: Count = Field(
        10_000, ge=0, description="Learners: the decision count that an interval must exceed."
    )
    interval_episodes: int = Field(
        2, ge=1, le=1_024, description="Learners: an interval's minimum episode count."
    )
    rejection_p: float = Field(
        0.1, ge=0, le=1, description="Undo a training if scores fall with p below this."
    )
    learning_rate: float = Field(
        2.5e-4, gt=0, le=1, description="Of Adam for cpl, and RMSProp for the others."
    )
    batch_size: int = Field(128, ge=2, le=1_024, description="Examples in one gradient step.")
    replay: Count = Field(20_480, ge=1, le=100_000, description="The replay buffer size, in decisions.")
    gradient_clip: float | None = Field(1, gt=0, description="The largest norm of a gradient.")
    epochs: int = Field(8, ge=1, le=1_000, description="cpl: passes of the policy over an interval.")
    value_steps: int = Field(
        2, ge=0, le=1_000, description="cpl: the value's gradient steps for 32 decisions."
    )
    start_weights: str | None = Field(
        None, pattern=r"^[0-9a-f]{32}( [0-9a-f]{32})?$", description="The first weights. --from sets it."
    )
    episodes: Annotated[Count | None, Role.LIMIT] = Field(
        None,
        ge=1,
        description="Stop at this total. With no limit at all: 10 episodes or, to learn, 22M calls.",
    )
    total_calls: Annotated[Count | None, Role.LIMIT] = Field(
        None, ge=1, description="Stop at this call count."
    )
    intervals: Annotated[Count | None, Role.LIMIT] = Field(
        None, ge=1, description="Stop at this interval count."
    )
    device: Annotated[str, Role.INVOCATION] = Field("cpu", description="Where torch trains: cpu, cuda, mps.")

    @field_validator("planner", mode="before")
    @classmethod
    def _parse_planner(cls, planner: Any) -> str:
        """Normalise a built-in name. The name of user code is case-sensitive, and is not changed."""
        if isinstance(planner, str) and ":" in planner and "," not in planner:
            return planner.strip()
        if normalize_word(planner) not in PRESETS:
            raise ValueError(f"choose from {', '.join(PRESETS)}, or write one file.py:name or module:name")
        return normalize_word(planner)

    @model_validator(mode="before")
    @classmethod
    def _set_default_atoms(cls, values: dict[str, Any]) -> dict[str, Any]:
        default_atoms = "pixels" if "game" in values and is_atari(find_game(str(values["game"]))) else "own"
        return values | {"atoms": values.get("atoms") or default_atoms}

    @model_validator(mode="after")
    def _check_compatibility(self) -> Self:
        if self.atoms != "learnt" and (self.atoms == "own") == is_atari(self.game):
            raise ValueError("pixels, ram and tiles are for Atari, and own for the rest. Leave out --atoms")
        if self.atoms == "learnt" and PRESETS.get(self.planner, {}).get("atoms") != "learnt":
            raise ValueError("Only the pi-* planners have learnt atoms. Choose other --atoms")
        if self.cell_function and is_atari(self.game):
            raise ValueError("A planner on Atari has no cells. Leave out --cell-function, or use --atoms")
        if self.intervals and not self.is_learning:
            raise ValueError("Only a planner that learns has intervals. Give --episodes or --total-calls")
        if self.is_learning and not self.lookahead and self.network_type != "critical-path":
            raise ValueError(f"{self.planner} learns from its lookahead. Keep that, or add --no-learning")
        if self.start_weights and not self.network_type:
            raise ValueError(f"{self.planner} has no weights. Choose from {', '.join(NETWORK_TYPES)}")
        if self.has_user_planner and not self.lookahead:
            raise ValueError(f"{self.planner} is never called without a lookahead. Leave out --no-lookahead")
        self._check_width(TRUE_ATOM_COUNTS.get(self.atoms or "", 0))
        has_frames = is_atari(self.game) and (self.network_type or (self.novelty and self.atoms == "pixels"))
        max_node_count = MAX_TREE_BYTES // (NODE_BYTES + FRAME_BYTES * bool(has_frames))
        if min(self.calls_per_decision, self.max_nodes or max_node_count + 1) > max_node_count:
            raise ValueError(
                f"Such a tree would not fit in memory. Keep --calls-per-decision to {max_node_count:,}"
            )
        return self

    @property
    def network_type(self) -> str | None:
        return NETWORK_TYPES.get(self.planner)

    @property
    def is_learning(self) -> bool:
        return self.learning and self.network_type is not None

    @property
    def has_user_planner(self) -> bool:
        return self.planner not in PRESETS

    def apply_changes(self, changes: Mapping[str, Any]) -> Self:
        """A new budget replaces the stored ones, which would otherwise stop the run at once."""
        values = (dict.fromkeys(BUDGETS) if changes.keys() & BUDGETS else {}) | dict(changes)
        # Every resume names the user's planner again, which must not reset settings to their defaults.
        planner = values.get("planner")
        if (get_code_name(planner) if callable(planner) else planner) == self.planner:
            del values["planner"]
        requested = super().apply_changes(values)
        if requested.network_type != self.network_type:
            raise GxError(
                f"{self.planner} cannot become {requested.planner}, whose networks differ. Start a new run."
            )
        return requested

    def get_unused_settings(self) -> dict[str, str]:
        """Return the settings that cannot act, each with the requirement that is not met."""
        is_searching = self.lookahead and self.planner != "random"
        can_prune = is_searching and self.planner not in ("mcts", "rtdp", "alphazero")

        def is_searching_with(*planners: str) -> bool:
            return is_searching and (self.has_user_planner or self.planner in planners)

        requirements = [
            (("lookahead",), self.planner != "random", "a planner other than random"),
            (("discount",), is_searching, "a lookahead"),
            (
                ("calls_per_decision", "max_nodes", "horizon"),
                is_searching and self.planner != "rtdp",
                "a lookahead other than that of rtdp",
            ),
            (("novelty",), can_prune, "a width-based lookahead"),
            (("atoms", "width"), can_prune and self.novelty, "a width-based lookahead with novelty"),
            (("walk_steps",), is_searching_with("mcts", "rtdp"), "the lookahead of mcts or rtdp"),
            (("curiosity",), is_searching_with("mcts", "alphazero"), "the lookahead of mcts or alphazero"),
            (("learning",), self.network_type, "a planner with networks"),
            (TRAINING_SETTINGS, self.is_learning, "a planner that is learning"),
            (
                ("epochs", "value_steps"),
                self.is_learning and self.network_type == "critical-path",
                "cpl or n-cpl with learning",
            ),
        ]
        return {name: text for names, is_met, text in requirements if not is_met for name in names}

    def check_given_values(self, given: Mapping[str, Any]) -> None:
        """Raise GxError if a setting in `given` cannot act and differs from the planner's default."""
        defaults = self.load(
            self.get_preset_values(self.planner) | {"game": self.game, "planner": self.planner}
        )
        for name, requirement in self.get_unused_settings().items():
            if name in given and getattr(self, name) != getattr(defaults, name):
                raise UnusedSettingError(
                    name,
                    f"{format_setting_name(name)} cannot act in this run of {self.planner}: it needs "
                    f"{requirement}. Leave it out.",
                )

    def load_user_code(self, given: Mapping[str, Any]) -> UserCode:
        from gxstore.planning.user_planner import check_user_planner

        code = super().load_user_code(given)
        if self.has_user_planner:
            check_user_planner(code[self.planner], self.planner)
        return code

    def get_fixed_names(self) -> set[str]:
        return {*super().get_fixed_names(), "start_weights"}

    def get_default_limit(self) -> dict[str, int]:
        return {"total_calls": DEFAULT_CALLS} if self.is_learning else {"episodes": DEFAULT_EPISODES}

    def get_stop_reason(self, metrics: Mapping[str, Any]) -> str | None:
        for unit, limit in {
            "episode": self.episodes,
            "call": self.total_calls,
            "interval": self.intervals,
        }.items():
            if limit and metrics.get(f"{unit}s", 0) >= limit:
                return f"reached the {unit} limit"
        return super().get_stop_reason(metrics)

    def check_simulator(self, simulator: Any) -> None:
        if self.network_type:
            require_packages("learning", "torch", "safetensors", "scipy")
        if self.network_type and self.device != "cpu":
            try:
                import_extra("torch", "learning").ones(1, device=self.device).cpu()
            except (RuntimeError, AssertionError, ImportError) as error:
                reason = str(error).splitlines()[0]
                raise GxError(f"torch cannot use --device {self.device} ({reason}). Leave it out.") from None
        if not is_atari(self.game):
            self._check_user_simulator(simulator)

    def get_packages(self) -> list[str]:
        return super().get_packages() + ["torch"] * bool(self.network_type)

    def get_max_useful_workers(self) -> int:
        max_parallel_episodes = (
            self.interval_episodes
            if self.is_learning and not self.interval
            else super().get_max_useful_workers()
        )
        return min(max_parallel_episodes, self.get_task_limit())

    def get_frame_budget(self) -> int | None:
        return self.frames or (self.total_calls and self.total_calls * self.frame_skip)

    def get_task_limit(self) -> int:
        return self.episodes or super().get_task_limit()

    def _check_user_simulator(self, simulator: Any) -> None:
        from gxstore.features.atoms import create_custom_extractor

        has_atoms = self.novelty and self.atoms == "own"
        required_methods = [("atoms", "cell")] * bool(has_atoms) + [("observe", "cell")] * bool(
            self.network_type
        )
        for methods in [*required_methods, *[("cell",)] * (self.planner == "pi-hiw")]:
            if not any(hasattr(simulator, method) for method in methods):
                raise GxError(f"{self.planner} needs {'() or '.join(methods)}(). Add it to your simulator.")
        if has_atoms:
            if is_env_id(self.game):
                self.check_discrete_observations(simulator)
            try:
                self._check_width(len(create_custom_extractor(simulator).extract_features()))
            except ValueError as error:
                raise GxError(f"{error}.") from None

    def _check_width(self, true_atom_count: int) -> None:
        def count_sets(atom_count: int, width: int) -> int:
            return comb(atom_count, min(width, atom_count // 2))

        if self.novelty and count_sets(true_atom_count, self.width) > MAX_ATOM_SETS:
            max_width = max(
                width for width in range(self.width) if count_sets(true_atom_count, width) <= MAX_ATOM_SETS
            )
            coarser = [
                name
                for name in ("ram", "tiles")
                if count_sets(TRUE_ATOM_COUNTS[name], self.width) <= MAX_ATOM_SETS
            ]
            alternatives = "".join(f", or --atoms {name}" for name in coarser if is_atari(self.game))
            raise ValueError(
                f"At width {self.width}, each state has {count_sets(true_atom_count, self.width):.3g} sets "
                f"of {self.atoms} atoms, which would not fit in memory. Use --width {max_width}{alternatives}"
            )
