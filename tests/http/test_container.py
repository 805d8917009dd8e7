"""The steps of the Dockerfile, followed in a fresh folder. No image is built."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from benchmarks.client import running
from serving.http.app import PAGE
from tests.helpers import ROOT, environment, pgm_bytes


def copy_context(folder):
    """Copies what `.dockerignore` lets through."""
    litter = shutil.ignore_patterns("__pycache__", "*.egg-info", "build")
    for line in (ROOT / ".dockerignore").read_text().splitlines():
        if line.startswith("!"):
            source, target = ROOT / line[1:], folder / line[1:]
            target.parent.mkdir(parents=True, exist_ok=True)
            if source.is_dir():
                shutil.copytree(source, target, ignore=litter)
            else:
                shutil.copy(source, target)


@pytest.mark.slow
def test_the_recipe_installs_a_slim_server_that_answers_and_passes_its_health_check(tmp_path):
    recipe = (ROOT / "Dockerfile").read_text().replace("/opt/serving", str(tmp_path / "slim"))
    steps = [line.split(" ", 1) for line in recipe.splitlines() if line[:1].isupper()]
    last = dict(steps)
    env = environment(PYTHONPATH="")
    env["PATH"] = f"{Path(sys.executable).parent}:{env['PATH']}"
    copy_context(tmp_path / "source")
    for command in (rest for word, rest in steps if word == "RUN"):
        subprocess.run(command, shell=True, check=True, cwd=tmp_path / "source", env=env)
    shutil.rmtree(tmp_path / "source")  # as the second stage leaves it behind
    installed = {path.name.lower() for path in tmp_path.glob("slim/lib/*/site-packages/*")}
    assert "onnxruntime" in installed and not {"tensorflow", "keras", "training"} & installed
    assert int(last["USER"].partition(":")[0]) > 0
    files = [x for x in (tmp_path / "slim").rglob("*") if not x.is_symlink()]
    assert all(file.stat().st_mode & 0o004 for file in files), "any user can read the install"

    python, *arguments = json.loads(last["ENTRYPOINT"])
    assert arguments[:3] == ["-m", "serving", "serve"]
    with running(*arguments[3:], python=python, cwd=tmp_path, env=env) as server:
        check = json.loads(last["HEALTHCHECK"].partition("CMD ")[2])
        check[-1] = check[-1].replace(last["EXPOSE"], str(server.port))
        assert subprocess.run(check, env=env).returncode == 0
        with httpx.Client(base_url=server.url, timeout=60, trust_env=False) as client:
            assert client.post("/score", content=pgm_bytes()).json()["explanation"]["rules"]
            picture = client.get("/example-raven.png").content
            assert client.post("/score", content=picture).json()["model"] == "general"
            for script in PAGE.glob("*.js"):
                assert client.get(f"/{script.name}").status_code == 200
    assert server.process.returncode == 0
    assert subprocess.run(check, env=env, capture_output=True).returncode == 1
