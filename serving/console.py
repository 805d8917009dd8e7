"""`keras-relational`: every `python -m` command under one name, from any folder."""

import os
import runpy
import sys
from pathlib import Path

from serving.common import cli
from serving.common.errors import UserError

_SERVING = ("score", "evaluate", "serve", "deploy")
_TASKS = ("pgm", "raven", "puzzles", "sets", "sprites")
_TOOLS = ("data", "export", "study", "check")
_HELP = f"""\
usage: keras-relational COMMAND [ARGUMENT ...]

  score       print the answer to each puzzle
  evaluate    print the accuracy on labelled puzzles
  serve       serve models over HTTP
  deploy      lay models out for Triton and TensorFlow Serving
  train TASK  train a model and export it; TASK is one of {", ".join(_TASKS)}
  data        generate, show, audit or prepare puzzles
  export      export a run's model
  study       run one of the papers' experiments
  check       check that this machine can train

`keras-relational COMMAND --help` gives each one's arguments."""


def main() -> None:
    cli.run(_run)


def _run() -> int:
    """Runs the module that `python -m` would be given."""
    words = sys.argv[1:]
    if words[:1] in (["-h"], ["--help"]) or words in (["train", "-h"], ["train", "--help"]):
        print(_HELP)
        return 0
    command, *rest = words or [""]
    if command == "train":
        command, *rest = rest or [""]
        if command not in _TASKS:
            tasks = ", ".join(_TASKS)
            raise UserError(f"train: expected a task, got {command!r}; choose from {tasks}")
    elif command not in (*_SERVING, *_TOOLS):
        commands = ", ".join((*_SERVING, "train", *_TOOLS))
        raise UserError(f"expected a command, got {command!r}; choose from {commands}")
    module = "serving"
    if command not in _SERVING:
        _prepare_training()
        module, sys.argv[1:] = f"training.{command}", rest
    runpy.run_module(module, run_name="__main__", alter_sys=True)
    return 0


def _prepare_training() -> None:
    """Lets plug-ins be found in the current folder, but never ahead of this project's packages."""
    root = Path(__file__).resolve().parent.parent
    if not (root / "training/pgm.py").is_file():
        raise UserError(
            "this install only scores and serves; to train, install the whole of "
            "keras-relational, with `pip install .` in its repository"
        )
    folders = [str(root), str(Path.cwd())]
    sys.path += folders
    # A study starts its runs with `python -m`, which would put the current folder first.
    os.environ["PYTHONSAFEPATH"] = "1"
    inherited = os.environ.get("PYTHONPATH")
    os.environ["PYTHONPATH"] = os.pathsep.join([inherited, *folders] if inherited else folders)
