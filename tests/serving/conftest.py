import shutil
from subprocess import CompletedProcess

import pytest

from serving.__main__ import main
from serving.common import cli
from tests.helpers import FIXTURES


@pytest.fixture
def model(tmp_path):
    """A copy of the committed export, free to be damaged."""
    return shutil.copytree(FIXTURES / "export-v1", tmp_path / "model" / "1")


@pytest.fixture
def command(capfd):
    """Runs `python -m serving` in this process, which spares a start of Python for each case."""

    def run(*arguments):
        capfd.readouterr()
        with pytest.raises(SystemExit) as stop:
            cli.run(lambda: main([str(argument) for argument in arguments]))
        return CompletedProcess(arguments, stop.value.code, *capfd.readouterr())

    return run
