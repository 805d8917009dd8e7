"""Nothing calls home, and scoring leaves nothing in the user's folders."""

import subprocess
import sys

import pytest

from tests.helpers import ROOT, environment

SWITCH = "ORT_DISABLE_TELEMETRY"


def run(code, home, **variables):
    """Runs code as a new user, who has set nothing but `variables`."""
    env = {k: v for k, v in environment().items() if k != SWITCH and not k.startswith("XDG")}
    env |= {"HOME": str(home), **variables}
    return subprocess.check_output([sys.executable, "-c", code], env=env, text=True)


@pytest.mark.parametrize("package", ["serving", "training", "benchmarks"])
def test_telemetry_is_off_before_onnx_runtime_loads(package, tmp_path):
    code = f"import os, sys, {package}; print(os.environ['{SWITCH}'], 'onnxruntime' in sys.modules)"
    assert run(code, tmp_path) == "1 False\n"


def test_the_users_own_choice_is_kept(tmp_path):
    code = f"import os, serving; print(os.environ['{SWITCH}'])"
    assert run(code, tmp_path, **{SWITCH: "0"}) == "0\n"


def test_scoring_leaves_the_home_folder_empty(tmp_path):
    code = f"""
import os
from serving.__main__ import main
assert os.environ["{SWITCH}"] == "1"
main(["score", {str(ROOT / "serving/http/page/example-raven.png")!r}])
"""
    assert "answer" in run(code, tmp_path)
    assert list(tmp_path.iterdir()) == []
