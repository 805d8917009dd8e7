import shutil

import httpx
import pytest

from benchmarks.client import running
from tests.helpers import FIXTURES, environment
from tests.http.models import write_doubler, write_matcher


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Serves the committed solver as `tiny`, and a model of one input as `doubler`."""
    root = tmp_path_factory.mktemp("models")
    for version in ("2", "10"):
        shutil.copytree(FIXTURES / "export-v1", root / "tiny" / version)
    write_doubler(root / "doubler/1")
    with running("--models", root, env=environment()) as started:
        yield started
    assert started.process.returncode == 0 and "Traceback" not in "".join(started.log)


@pytest.fixture(scope="session")
def client(server):
    with httpx.Client(base_url=server.url, timeout=60, trust_env=False) as connected:
        yield connected


@pytest.fixture(scope="session")
def mixed(tmp_path_factory):
    """A client of solvers that take different puzzles: `tiny` only 3 x 3 at 160 px in grey."""
    root = tmp_path_factory.mktemp("mixed")
    shutil.copytree(FIXTURES / "export-v1", root / "tiny/1")
    write_matcher(root / "grey/1", context_panels=(3, 8))
    write_matcher(root / "colour/1", context_panels=(5,), colour=True, candidates=4)
    with (
        running("--models", root, env=environment()) as started,
        httpx.Client(base_url=started.url, timeout=60, trust_env=False) as connected,
    ):
        yield connected


@pytest.fixture
def root(tmp_path):
    """A folder of models, free to be changed."""
    shutil.copytree(FIXTURES / "export-v1", tmp_path / "models/tiny/1")
    return tmp_path / "models"
