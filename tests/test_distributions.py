"""The console command, and the two light installs, each in a fresh environment."""

import json
import subprocess
import sys
import venv
from importlib.util import find_spec
from pathlib import Path

import httpx
import pytest

from benchmarks.client import running
from tests.helpers import ROOT, assert_one_line, copy_source, environment, pgm_bytes, write_files

#: A user's project with packages of our names. Importing either is a failure.
PROJECT = {
    "training/__init__.py": b"raise SystemExit('the project was imported')",
    "serving/__init__.py": b"raise SystemExit('the project was imported')",
    "puzzle.npz": pgm_bytes(),
}


def run(*command, cwd=None, **variables):
    env = {**environment(PYTHONPATH=""), **variables}
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, cwd=cwd, env=env)


def output(*command, **options):
    done = run(*command, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def project(tmp_path):
    return write_files(tmp_path / "project", PROJECT)


@pytest.fixture
def script(tmp_path):
    """The file that pip writes for the command, for this checkout."""
    path = tmp_path / "keras-relational"
    start = f"import sys; sys.path.insert(1, {str(ROOT)!r})"
    path.write_text(f"{start}\nfrom serving.console import main\nmain()")
    return path


def test_the_command_passes_over_the_folders_own_packages(script, project):
    output(sys.executable, script, "data", "generate", "pgm", "--count", 1, cwd=project)
    assert "right" in output(sys.executable, script, "score", "puzzles", cwd=project)
    assert "--mounted-at" in output(sys.executable, script, "deploy", "-h", cwd=project)
    assert "--batch-size" in output(sys.executable, script, "train", "raven", "-h", cwd=project)


def test_plugins_are_found_in_the_folder_also_by_the_runs_of_a_study(project):
    (project / "mine.py").write_text("import serving, training; print(training.__file__)")
    code = (
        "import subprocess, sys; from serving import console; console._prepare_training(); "
        "import mine; subprocess.run([sys.executable, '-m', 'mine'], check=True)"
    )
    start = f"import sys; sys.path.insert(0, {str(ROOT)!r}); "
    lines = output(sys.executable, "-P", "-c", start + code, cwd=project).splitlines()
    assert lines == [str(ROOT.resolve() / "training/__init__.py")] * 2


@pytest.mark.parametrize(
    "words, hint", [([], "score, evaluate"), (["fly"], "'fly'"), (["train", "--steps"], "raven")]
)
def test_a_wrong_command_gets_one_line(script, words, hint):
    assert_one_line(run(sys.executable, script, *words), hint)


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = copy_source(tmp_path_factory.mktemp("clone") / "source")
    git = ("git", "-C", folder, "-c", "user.name=Test", "-c", "user.email=test@example.com")
    for words in (["init"], ["add", "."], ["commit", "--no-verify", "-m", "Everything"]):
        output(*git, *words)
    return folder


def installs(name, clone, folder, constraints=ROOT / "constraints.txt"):
    """Installs from a wheel and then from a git URL. Each time it yields the packages there."""
    venv.create(folder / "env")
    pip = (sys.executable, "-m", "pip", "--python", folder / "env/bin/python")
    install = (*pip, "install", "--no-compile", "-c", constraints)
    output(*pip, "wheel", "--no-deps", "--wheel-dir", folder, clone / "distributions" / name)
    (wheel,) = folder.glob("*.whl")
    for source in (wheel, f"git+{clone.as_uri()}#subdirectory=distributions/{name}"):
        output(*install, source)
        yield {x["name"].lower() for x in json.loads(output(*pip, "list", "--format", "json"))}
        output(*pip, "uninstall", "--yes", f"keras-relational-{name}")


@pytest.mark.slow
def test_the_layers_come_with_keras_alone(clone, tmp_path):
    code = """
import importlib.util, numpy as np, keras_relational as library
assert not any(map(importlib.util.find_spec, ["training", "serving", "saved_models"]))
print(library.__file__, *library.layers.ComparatorAttention(2)(np.ones((1, 3, 4))).shape)
"""
    # The user brings a backend. Here it is lent by the tests' own environment.
    backend = {"KERAS_BACKEND": "torch", "PYTHONPATH": str(lend(tmp_path / "backend"))}
    for packages in installs("layers", clone, tmp_path):
        assert "keras" in packages and len(packages) <= 20
        assert not packages & {"tensorflow", "jax", "torch"}
        file, *shape = output(
            tmp_path / "env/bin/python", "-c", code, cwd=tmp_path, **backend
        ).split()
        assert file.startswith(str(tmp_path / "env")) and shape == ["1", "3", "2"]


def lend(folder):
    """Links torch, and what it imports, into a folder."""
    folder.mkdir()
    for name in ("torch", "torchgen", "sympy", "mpmath", "networkx", "filelock", "fsspec"):
        (folder / name).symlink_to(find_spec(name).submodule_search_locations[0])
    return folder


@pytest.mark.slow
def test_serving_works_at_its_lowest_versions_and_without_tensorflow(clone, tmp_path, project):
    """The container's test has the pinned versions."""
    floors = (ROOT / "requirements-serving.txt").read_text()
    assert all(">=" in line for line in floors.splitlines())
    (tmp_path / "floors.txt").write_text(floors.replace(">=", "=="))
    command = tmp_path / "env/bin/keras-relational"
    code = "import serving.http.worker, serving.http as h; print(h.__path__[0])"
    page = {file.name for file in (ROOT / "serving/http/page").rglob("*.*")}
    for packages in installs("serving", clone, tmp_path, tmp_path / "floors.txt"):
        assert not packages & {"tensorflow", "keras"}
        assert "answer 1 (B" in output(command, "score", "puzzle.npz", cwd=project)
        assert_one_line(run(command, "train", "pgm", cwd=project), "only scores and serves")
        installed = Path(output(tmp_path / "env/bin/python", "-c", code, cwd=tmp_path).strip())
        assert {file.name for file in (installed / "page").rglob("*.*")} == page
        assert_serves(tmp_path / "env/bin/python", tmp_path)


def assert_serves(python, cwd):
    with (
        running(python=python, cwd=cwd, env=environment(PYTHONPATH="")) as server,
        httpx.Client(base_url=server.url, timeout=60, trust_env=False) as client,
    ):
        sheet = (ROOT / "serving/http/page/example-raven.png").read_bytes()
        assert client.post("/score", files={"file": sheet}).json()["explanation"]
        upgrade = {"Connection": "Upgrade", "Upgrade": "h2c"}
        offered = httpx.get(f"{server.url}/metrics", headers=upgrade, trust_env=False)
        assert "serving_requests_total" in offered.text
    assert server.process.returncode == 0 and "Traceback" not in "".join(server.log)
