import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.xla import LESS_OPTIMISED

# As in the training commands. Their subprocesses do not inherit it.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
# Each of the two pytest workers has one core, which the other's idle threads would spin on.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("XLA_FLAGS", LESS_OPTIMISED)
# Some tests import ONNX Runtime before `serving`, which would set this.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

#: These files start first, longest first, so that neither worker is left alone with one.
LONGEST = [
    "training/test_default_runs.py",
    "training/test_full_runs.py",
    "training/test_studies.py",
    "training/test_compiled.py",
    "library/test_backends.py",
    "data/test_scale.py",
    "library/test_harness.py",
    "training/test_commands.py",
    "training/test_export.py",
    "training/test_other_tasks.py",
    "training/test_gpu_path.py",
    "test_own_puzzles.py",
    "library/test_models.py",
    "training/test_teacher.py",
    "training/test_step.py",
    "training/test_multi_worker.py",
    "training/test_faults.py",
    "test_manual.py",
    "test_package.py",
    "test_shipped.py",
    "test_distributions.py",
    "test_benchmarks.py",
]

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Collecting imports TensorFlow, whose objects the garbage collector need never search."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_collection_modifyitems(items):
    ranks = {Path(__file__).parent / name: rank for rank, name in enumerate(LONGEST)}
    items.sort(key=lambda item: ranks.get(item.path, len(ranks)))


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    """Keeps prepared data out of the user's own cache."""
    os.environ["KERAS_RELATIONAL_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def reference():
    """The folder of outside data that `CONTRIBUTING.md` describes."""
    folder = os.environ.get("RPM_REFERENCE_DATA")
    if not folder:
        pytest.skip("RPM_REFERENCE_DATA is unset, so there is no outside data to check against")
    return Path(folder)
