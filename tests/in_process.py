"""Runs a command in the test's own process, which spares it the imports of a new one."""

import io
import runpy
import sys
import warnings
from contextlib import chdir, redirect_stderr, redirect_stdout
from subprocess import CompletedProcess
from unittest.mock import patch

import pytest


def run_module(module, *arguments, cwd="."):
    """Does what `python -m MODULE ARGUMENTS` does, and returns what `subprocess.run` would."""
    words, out, err = [module, *map(str, arguments)], io.StringIO(), io.StringIO()
    with (
        chdir(cwd),
        patch.object(sys, "argv", words),
        redirect_stdout(out),
        redirect_stderr(err),
        warnings.catch_warnings(),
        pytest.raises(SystemExit) as ended,
    ):
        warnings.filterwarnings("ignore", ".*found in sys.modules")
        runpy.run_module(module, run_name="__main__")
    return CompletedProcess(words, ended.value.code, out.getvalue(), err.getvalue())
