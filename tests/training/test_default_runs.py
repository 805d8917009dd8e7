"""The default models, trained for minutes."""

import json

import numpy as np
import pytest

from serving import Scorer
from tests.helpers import evaluate, succeed
from tests.training.processes import finish
from tests.xla import UNOPTIMISED
from training.data.opening import open_source

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def default_run(tmp_path_factory):
    cwd = tmp_path_factory.mktemp("default")
    succeed("-m", "training.pgm", "--strategy", "mirrored", cwd=cwd)
    return cwd / "runs/pgm-slots-compact-attributes-ddpg-seed0"


def test_the_default_runs_export_solves_fresh_puzzles(default_run):
    scorer, source = Scorer.load(default_run, threads=1), open_source("pgm", seed=1)
    batches = (source.take("test", range(first, first + 20)) for first in range(0, 1000, 20))
    accuracy = np.mean([scorer.score(**x.inputs).answer == x.labels["answers"] for x in batches])
    assert accuracy >= 0.99
    reported = json.loads((default_run / "results.json").read_text())["test_accuracy"]
    assert accuracy == pytest.approx(reported, abs=0.01)
    card = json.loads((default_run / "export/1/card.json").read_text())
    assert max(card["parity"].values()) < 1e-4


def test_the_default_runs_export_on_outside_files(reference, default_run):
    onnx, saved = (
        evaluate(reference / "pgm-like.tar.gz", default_run, "--runtime", runtime)
        for runtime in ("onnx", "tensorflow")
    )
    assert onnx["count"] == 200 and onnx["accuracy"] >= 0.98
    assert onnx["accuracy"] == pytest.approx(saved["accuracy"], abs=0.006)
    scored = succeed("-m", "serving", "score", reference / "pgm-published", "--model", default_run)
    assert len(scored.stdout.splitlines()) == 4


def test_generated_raven_teaches_official_raven(reference, tmp_path):
    finish("training.raven", "--steps", 800, "--set", "test_size=1400", "--out", tmp_path)
    official = evaluate(reference / "i-raven.tar.gz", tmp_path, "--split", "all")["accuracy"]
    generated = json.loads((tmp_path / "results.json").read_text())["test_accuracy"]
    assert official > 0.85 and official == pytest.approx(generated, abs=0.05)


def test_a_run_under_jax_is_taught_and_exported(tmp_path):
    """`test_step.py` checks that its updates are TensorFlow's."""
    flags = ("--model", "len", "--backend", "jax", "--steps", 4, "--out", tmp_path)
    short = ("--set=validation_size=18", "--set=lesson_steps=2", "--set=test_size=16")
    succeed("-m", "training.raven", *flags, *short, "--set=drawing=host")
    card = json.loads((tmp_path / "export/1/card.json").read_text())
    assert card["results"]["backend"] == "jax" and max(card["parity"].values()) < 1e-3


@pytest.mark.parametrize("data", ["generated", "pgm-like.tar.gz"])
def test_the_fast_path_on_two_devices_gives_a_model_that_scores(data, reference, tmp_path):
    archive = reference / "pgm-like.tar.gz"
    flags = ["--strategy=mirrored", "--replicas=2", "--xla=on", "--curriculum=ddpg", "--steps=4"]
    flags += [f"--set={key}" for key in ("lesson_steps=2", "validation_size=16", "test_size=16")]
    flags += ["--set=train_size=200"] if data == "generated" else ["--data", archive, "--new-split"]
    done = finish("training.pgm", *flags, "--out", tmp_path, XLA_FLAGS=UNOPTIMISED)
    assert "2 replicas, float32, XLA on" in done.stderr
    assert ("drawn on the device" in done.stderr) == (data == "generated")
    assert ("training accuracy" in done.stdout) == (data == "generated")
    assert evaluate(archive, tmp_path)["count"] == (200 if data == "generated" else 40)
