"""The kinds of run."""

from gxstore.engine.algorithm import AlgorithmSpec
from gxstore.errors import GxError
from gxstore.explore.spec import EXPLORE
from gxstore.planning.spec import PLAN
from gxstore.schemas.manifest import Manifest
from gxstore.schemas.views import VIEWS

__all__ = ["ALGORITHMS", "EXPLORE", "PLAN", "get_algorithm", "register_algorithm"]

ALGORITHMS: dict[str, AlgorithmSpec] = {}


def register_algorithm(spec: AlgorithmSpec) -> None:
    """Make runs of the kind `spec.name` available to sweeps, resumes, forks, SQL and maintenance."""
    ALGORITHMS[spec.name] = spec
    VIEWS.update(spec.views)


def get_algorithm(manifest: Manifest) -> AlgorithmSpec:
    if manifest.kind not in ALGORITHMS:
        raise GxError(f"This gxstore does not know runs of the kind {manifest.kind!r}. Upgrade gxstore.")
    return ALGORITHMS[manifest.kind]


register_algorithm(EXPLORE)
register_algorithm(PLAN)
