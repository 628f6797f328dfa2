"""The planners, as a kind of run."""

from gxstore.engine.algorithm import AlgorithmSpec
from gxstore.planning.algorithm import PlanAlgorithm
from gxstore.planning.context import PlannerContext
from gxstore.planning.settings import PlanSettings
from gxstore.planning.user_planner import get_user_planner_version
from gxstore.schemas.manifest import Versions
from gxstore.simulators.user_code import UserCode

# The version of the fold and of the built-in planners.
PLANNER_VERSION = 1


def get_versions(settings: PlanSettings, code: UserCode | None) -> Versions:
    user_planner = code.get(settings.planner) if code else None
    return {"planner": PLANNER_VERSION} | (get_user_planner_version(user_planner) if user_planner else {})


PLAN = AlgorithmSpec(
    name="plan",
    settings=PlanSettings,
    create_algorithm=lambda settings, tables, code: PlanAlgorithm(settings, tables),
    create_task_context=PlannerContext,
    get_versions=get_versions,
    episodic=True,
)
