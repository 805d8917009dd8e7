import shutil

import pytest

from tests.helpers import FIXTURES


@pytest.fixture
def model(tmp_path):
    """A copy of the committed export, free to be damaged."""
    return shutil.copytree(FIXTURES / "export-v1", tmp_path / "model" / "1")
