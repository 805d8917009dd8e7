"""The training commands, from the flags to the exported model."""

import json
import signal

import keras
import numpy as np
import pytest

from keras_relational import models
from serving import Scorer, UserError
from tests.helpers import (
    assert_one_line,
    panels,
    python,
    raven_bytes,
    succeed,
    write_files,
)
from tests.in_process import run_module
from tests.training.processes import finish, start
from tests.xla import UNOPTIMISED
from training.data.opening import open_source
from training.export import export_model
from training.runs import checkpoint
from training.runs.weights import start_from
from training.settings import Settings
from training.tasks.puzzles import PuzzleTask

SHORT = [
    *("--batch-size", "4"),
    *("--set", "lesson_steps=3", "--set", "validation_size=8", "--set", "test_size=10"),
]


def read(path):
    return json.loads(path.read_text())


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    cwd = tmp_path_factory.mktemp("trained")
    done = succeed("-m", "training.pgm", "--strategy", "mirrored", "--steps", 6, *SHORT, cwd=cwd)
    (folder,) = (cwd / "runs").iterdir()
    return folder, done


def test_a_run_leaves_its_folder_and_prints_only_the_result(trained):
    folder, done = trained
    assert folder.name.startswith("pgm-slots-compact-attributes-ddpg-seed0-")
    assert {path.name for path in folder.glob("[!.]*")} == {
        "config.json",
        "metrics.jsonl",
        "results.json",
        "checkpoints",
        "tensorboard",
        "report.html",
        "export",
    }
    results, card = read(folder / "results.json"), read(folder / "export/1/card.json")
    assert (results["steps"], results["test_count"], results["supervision"]) == (
        6,
        10,
        "attributes",
    )
    assert done.stdout.startswith(f"test accuracy {results['test_accuracy']:.1%} on 10 puzzles")
    assert "supervision: attributes" in done.stdout and len(done.stderr.splitlines()) == 5
    assert card["results"] == results and card["command"].startswith(
        "python -m training.pgm --strategy"
    )
    assert len(card["data"]["fingerprint"]) == 64 and card["versions"]["keras"] == keras.__version__
    assert {"model.onnx", "model.keras", "saved_model.pb"} <= set(card["files"])


@pytest.mark.slow
def test_the_same_command_resumes_on_two_compiled_replicas(trained):
    folder, _ = trained
    flags = ("--replicas", 2, "--xla", "on", "--steps", 9, *SHORT)
    done = finish("training.pgm", *flags, cwd=folder.parent.parent, XLA_FLAGS=UNOPTIMISED)
    assert "Resuming at step 6" in done.stderr
    results = read(folder / "results.json")
    assert (results["steps"], results["replicas"], results["xla"]) == (9, 2, True)


def test_init_copies_all_but_the_heads_that_do_not_fit(tmp_path):
    model = models.build("comparator", rule_bits=12, attribute_bits=62)
    folder = export_model(model, tmp_path / "start/1")
    splits = enumerate(["train", "val", "test"])
    write_files(
        tmp_path / "data", {f"RAVEN_{i}_{split}.npz": raven_bytes(i) for i, split in splits}
    )
    flags = ("--data", "data", "--init", folder, "--curriculum", "uniform", "--out", "run", *SHORT)
    done = run_module("training.raven", *flags, "--steps=1", "--set=learning_rate=0", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    puzzle = panels()[:8], panels()[8:]
    started, source = (Scorer.load(run).score(*puzzle).logits for run in (tmp_path / "run", folder))
    np.testing.assert_allclose(started, source, atol=1e-5)
    task = PuzzleTask(open_source("pgm"), "len", "compact", "rules", Settings())
    with pytest.raises(UserError, match="does not fit len_compact"):
        start_from(task.build_model, str(folder))


@pytest.mark.slow
@pytest.mark.parametrize("family", ["raven", "pgm"])
def test_a_shipped_model_is_fine_tuned_on_files(family, tmp_path):
    succeed("-m", "training.data", "generate", family, "--count", 40, "--out", tmp_path / "data")
    flags = ("--data", "data", "--init", family, "--curriculum", "uniform", "--out", "run", *SHORT)
    finish(f"training.{family}", *flags, "--steps", 12, "--set=keep=last", cwd=tmp_path)
    tuned, shipped = Scorer.load(tmp_path / "run"), Scorer.load(family)
    assert (tuned.card["model"], tuned.card["supervision"]) == ("slots", "rules")
    batch = open_source(family).take("test", range(100, 160))
    after, before = tuned.score(**batch.inputs), shipped.score(**batch.inputs)
    assert np.mean(after.answer == before.answer) > 0.9 and all(after.explanation)
    assert not np.allclose(*(x.outputs["break_probabilities"] for x in (after, before)), atol=1e-4)


@pytest.mark.slow
def test_raven_trains_from_files_without_tf_agents(tmp_path):
    splits = ["train"] * 6 + ["val", "test"]
    write_files(
        tmp_path / "data", {f"RAVEN_{i}_{s}.npz": raven_bytes(i) for i, s in enumerate(splits)}
    )
    code = """
import runpy, sys
sys.modules["tf_agents"] = None
runpy.run_module("training.raven", run_name="__main__")
"""
    flags = ("--data", "data", "--model", "len", "--epochs", 2, "--out", "run", *SHORT)
    flags += ("--set", "precision=float32")
    assert_one_line(python("-c", code, *flags, "--set=teacher=paper", cwd=tmp_path), "pip install")
    succeed("-c", code, *flags, cwd=tmp_path)
    config = read(tmp_path / "run/config.json")
    assert (config["steps"], config["supervision"], config["curriculum"]) == (3, "rules", "ddpg")
    served = Scorer.load(tmp_path / "run").score(panels(7)[:8], panels(7)[8:])
    loss = read(tmp_path / "run/results.json")["test_loss"]
    assert -np.log(served.probabilities[7]) == pytest.approx(loss, abs=1e-4)


@pytest.mark.slow
def test_ctrl_c_saves_and_the_unfinished_run_can_be_exported(tmp_path):
    process = start("training.pgm", "--curriculum", "uniform", "--out", tmp_path, *SHORT)
    process.wait_for("step 3,")
    process.send(signal.SIGINT)
    messages = process.ends(130).stderr
    step = checkpoint.load_newest(tmp_path / "checkpoints").step
    assert f"saved at step {step};" in messages
    succeed("-m", "training.export", tmp_path, KERAS_BACKEND="jax")
    card = read(tmp_path / "export/1/card.json")
    assert (card["steps"], card["results"]) == (step, None)
