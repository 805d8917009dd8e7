"""Makes puzzle files, and runs commands as a user does."""

import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

from training.data.pgm import PgmGenerator, draw

ROOT = Path(__file__).parent.parent
FIXTURES = Path(__file__).parent / "fixtures"
COMMANDS = (
    "serving",
    *(f"training.{x}" for x in ("pgm", "raven", "puzzles", "sets", "sprites", "study")),
    *("training.check", "training.data", "training.export", "training.curricula.practice"),
    "training.detector",
)


def environment(**extra):
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("TF")}
    return {**inherited, "PYTHONPATH": str(ROOT), **extra}


def python(*arguments, cwd=None, **env):
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        text=True,
        cwd=cwd,
        env=environment(**env),
        timeout=1200,
    )


def succeed(*arguments, **options):
    done = python(*arguments, **options)
    assert done.returncode == 0, done.stderr
    return done


def evaluate(path, run, *flags):
    return json.loads(
        succeed("-m", "serving", "evaluate", path, "--model", run, "--json", *flags).stdout
    )


def assert_one_line(done, *words):
    """A user's mistake: status 2, nothing on standard output, and one line with the cause."""
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    assert len(done.stderr.splitlines()) == 1, done.stderr
    for word in words:
        assert str(word) in done.stderr


def copy_source(folder):
    """Copies what a wheel is built from, since building leaves files behind."""
    litter = shutil.ignore_patterns(".*", "tests", "build", "*.egg-info", "__pycache__")

    def skipped(parent, names):
        return litter(parent, names) | ({"runs"} if Path(parent) == ROOT else set())

    return shutil.copytree(ROOT, folder, ignore=skipped)


def panels(index=0):
    scene = PgmGenerator().scene("test", index)
    return draw(scene.shapes, scene.lines)


def npz_bytes(**arrays):
    file = io.BytesIO()
    np.savez_compressed(file, **{key: value for key, value in arrays.items() if value is not None})
    return file.getvalue()


def pgm_bytes(index=0, **changes):
    """A file in PGM's layout whose rule is shape position OR."""
    encoded = np.zeros((4, 12), np.int64)
    encoded[0, [0, 4, 9]] = 1
    arrays = {
        "image": panels(index).astype(np.int64).reshape(160, 160, 16),
        "target": np.int64(index % 8),
        "meta_target": encoded[0],
        "relation_structure_encoded": encoded,
        "relation_structure": np.array([[b"shape", b"position", b"OR"]]),
    }
    return npz_bytes(**{**arrays, **changes})


def raven_bytes(index=0, **changes):
    """A file in RAVEN's layout. Its pictures are PGM-like; only the layout matters."""
    matrix = np.zeros((8, 9), np.uint8)
    for row, bits in enumerate([(0, 4, 5), (1, 6), (2, 7), (3, 8)]):
        matrix[row, bits] = 1
    arrays = {
        "image": panels(index),
        "target": np.int64(index % 8),
        "predict": np.int64(7),
        "meta_matrix": matrix,
        "meta_target": matrix.max(axis=0),
        "structure": np.array([b"Scene", b"Singleton", b"Grid", b"Distribute_Four", *[b"/"] * 4]),
    }
    return npz_bytes(**{**arrays, **changes})


def write_files(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder
