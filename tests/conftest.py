import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# As in the training commands. Their subprocesses do not inherit it.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    """Keeps prepared data out of the user's own cache."""
    os.environ["KERAS_RELATIONAL_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def reference():
    """The folder of outside data that `docs/development.md` describes."""
    folder = os.environ.get("RPM_REFERENCE_DATA")
    if not folder:
        pytest.skip("RPM_REFERENCE_DATA is unset, so there is no outside data to check against")
    return Path(folder)
