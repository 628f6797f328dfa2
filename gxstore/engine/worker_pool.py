"""The choice of a run's worker pool and of its size."""

import hashlib
import logging
import os
import platform
import re
from functools import partial
from importlib import metadata
from pathlib import Path

from numpy.lib.introspect import opt_func_info

from gxstore.engine.settings import Settings
from gxstore.extras import import_extra
from gxstore.simulators.games import is_atari
from gxstore.workers.cluster import ClusterWorkers
from gxstore.workers.connection import count_cluster_cores
from gxstore.workers.pool import count_usable_cores, start_workers
from gxstore.workers.protocol import Setup, WorkerPool

# Short tasks queued at a worker keep it busy while the coordinator commits or waits for a core.
QUEUE_DEPTH = 4
MAX_CORES_WITHOUT_WARNING = 4
# These override the kernels that MKL, oneDNN and OpenBLAS would select for the CPU.
KERNEL_VARIABLES = (
    *("MKL_CBWR", "MKL_ENABLE_INSTRUCTIONS", "OPENBLAS_CORETYPE"),
    *("ONEDNN_MAX_CPU_ISA", "DNNL_MAX_CPU_ISA", "ONEDNN_DEFAULT_FPMATH_MODE", "DNNL_DEFAULT_FPMATH_MODE"),
)

logger = logging.getLogger("gxstore")


def create_worker_pool(settings: Settings, setup: Setup, long_tasks: bool) -> WorkerPool:
    """Return a local or a Ray pool. With `long_tasks`, each worker is assigned one task at a time."""
    queue_depth = 1 if long_tasks else QUEUE_DEPTH
    max_useful_workers = settings.get_max_useful_workers()
    cores = settings.workers or (
        count_cluster_cores(settings.cluster) if settings.cluster else count_usable_cores()
    )
    if cores > MAX_CORES_WITHOUT_WARNING and (warning := settings.get_idle_core_warning(cores)):
        logger.warning(warning)
    if settings.cluster:
        versions = partial(get_node_versions, settings.game, settings.get_packages())
        return ClusterWorkers(
            settings.cluster, setup, versions, settings.workers or max_useful_workers, queue_depth
        )
    return start_workers(setup, settings.workers or min(cores, max_useful_workers), queue_depth)


def get_node_versions(game: str, packages: list[str]) -> dict[str, str]:
    """Return the versions that all nodes must share, including a hash of gxstore's source."""
    package = Path(__file__).parent.parent
    source_hash = hashlib.md5()
    # In a checkout these two are symbolic links, which rglob skips. The CLI cannot affect events.
    sources = [
        path
        for path in package.rglob("*.py")
        if not {"cli", "schemas"} & set(path.relative_to(package).parts)
    ]
    for source in sorted([*sources, *(package / "schemas").rglob("*.py")]):
        source_hash.update(source.read_bytes())
    versions = {name: metadata.version(name) for name in packages}
    versions["gxstore"] = f"{metadata.version('gxstore')}+{source_hash.hexdigest()[:8]}"
    if is_atari(game):
        from gxstore.simulators.atari import get_emulator_identity

        versions |= get_emulator_identity(game)
    return versions | (describe_cpu_kernels() if "torch" in packages else {})


def describe_cpu_kernels() -> dict[str, str]:
    """Return what selects the floating-point kernels of torch and NumPy, and so a network's rounding."""
    cpu_info = Path("/proc/cpuinfo")
    # MKL runs other kernels on AMD than on Intel, for one instruction set.
    vendors = re.findall(r"vendor_id\s*: (.*)", cpu_info.read_text()) if cpu_info.exists() else []
    targets = {
        dispatch["current"]
        for signatures in opt_func_info(signature="float").values()
        for dispatch in signatures.values()
    }
    return {
        "CPU architecture": " ".join([platform.machine(), *vendors[:1]]),
        "CPU instruction set": import_extra("torch", "learning").backends.cpu.get_cpu_capability(),
        "NumPy SIMD targets": " ".join(sorted(targets)),
    } | {name: os.environ.get(name, "unset") for name in KERNEL_VARIABLES}
