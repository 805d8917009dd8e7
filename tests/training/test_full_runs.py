"""The papers' models, and runs on files, that take minutes."""

import json
import shutil

import pytest

from tests.helpers import evaluate, succeed
from tests.training.processes import finish
from tests.xla import UNOPTIMISED
from training.studies.comparators.pgm import SHRUNK

pytestmark = pytest.mark.slow
#: One rule of six, on what a small encoder soon sees.
LOGIC_ALONE = SHRUNK | {
    "triples": ",".join(
        f"{attribute} {relation}"
        for attribute in ("shape position", "line type")
        for relation in ("AND", "OR", "XOR")
    )
}


def accuracy_on_easy_puzzles(run, steps, *flags, puzzles=SHRUNK):
    keys = puzzles | {"test_size": 500, "validation_size": 100}
    flags += (*(f"--set={key}={value}" for key, value in keys.items()), "--steps", steps)
    finish("training.pgm", *flags, "--out", run)
    return json.loads((run / "results.json").read_text())["test_accuracy"]


def test_compact_len_learns(tmp_path):
    flags = ("--model", "len", "--supervision", "answers", "--curriculum", "uniform")
    assert accuracy_on_easy_puzzles(tmp_path, 300, *flags, puzzles=LOGIC_ALONE) > 0.45


def test_the_comparator_extrapolates_without_attribute_labels(tmp_path):
    """A guess that ignores the context gets up to a third of these."""
    flags = ("--model", "comparator", "--supervision", "rules", "--regime", "extrapolation")
    assert accuracy_on_easy_puzzles(tmp_path, 400, *flags) > 0.55


def test_a_regime_trains_with_workers(tmp_path):
    flags = ("--regime", "extrapolation", "--workers", 2, "--steps", 5, "--set", "test_size=32")
    finish("training.pgm", "--model", "scale-free", *flags, cwd=tmp_path)
    (card,) = tmp_path.glob("runs/pgm-extrapolation-*/export/1/card.json")
    assert json.loads(card.read_text())["data"]["regime"] == "extrapolation"


def test_official_raven_files_train_packed_and_resume_unpacked(reference, tmp_path):
    archive, run = reference / "i-raven.tar.gz", tmp_path / "run"
    finish("training.raven", "--data", archive, "--steps", 20, "--out", run)
    shutil.unpack_archive(archive, tmp_path / "data")
    done = finish("training.raven", "--data", tmp_path / "data", "--steps", 30, "--out", run)
    assert "Resuming at step 20" in done.stderr
    report = evaluate(archive, run)
    assert report["count"] == 140 and len(report["by_layout"]) == 7


@pytest.mark.parametrize("model", ["comparator", "len"])
def test_the_paper_sizes_train_on_two_compiled_replicas(model, tmp_path):
    """LEN brings batch norm and dropout into the compiled step."""
    finish(
        *("training.pgm", "--model", model, "--size", "paper", "--replicas", 2, "--xla", "on"),
        *("--steps", 3, "--batch-size", 8, "--set", "validation_size=8", "--set", "test_size=8"),
        *("--set", f"pretrain_steps={2 * (model == 'comparator')}", "--out", tmp_path),
        XLA_FLAGS=UNOPTIMISED,
    )
    config = json.loads((tmp_path / "config.json").read_text())
    assert config["supervision"] == "rules"
    assert config["settings"]["optimizer"] == {"comparator": "radam", "len": "sgd"}[model]
    assert (tmp_path / "export/1/model.onnx").exists()


def test_the_main_job_trains_from_an_archive_on_two_replicas_with_users_own_xla_flags(tmp_path):
    """The other tests' flags would hide a step that XLA's defaults stall in."""
    succeed("-m", "training.data", "generate", "pgm", "--count", 120, "--out", tmp_path / "files")
    archive = shutil.make_archive(tmp_path / "neutral", "gztar", tmp_path / "files")
    flags = ("--strategy=mirrored", "--replicas=2", "--xla=on", "--data", archive, "--steps=20")
    succeed("-m", "training.pgm", *flags, "--out", tmp_path / "run", XLA_FLAGS="")
    card = json.loads((tmp_path / "run/export/1/card.json").read_text())
    config = json.loads((tmp_path / "run/config.json").read_text())
    assert (card["model"], card["supervision"], config["curriculum"]) == (
        "general",
        "rules",
        "ddpg",
    )
    assert {"model.onnx", "saved_model.pb"} <= set(card["files"])
    assert "shape size" in card["heads"]["attributes"]
