"""Signals, kills, a full disk and other mishaps, in real processes."""

import errno
import json
import os
import shutil
import signal

import numpy as np
import pytest

from tests.helpers import FIXTURES, assert_one_line, python
from tests.training.processes import Process, assert_same_run, newest

pytestmark = pytest.mark.slow


def contents(run):
    return {path: path.read_bytes() for path in run.rglob("*") if path.is_file()}


def checkpoints(run):
    return sorted(path.name for path in (run / "checkpoints").iterdir())


def last_line(process):
    return process.stderr.splitlines()[-1]


def test_a_run_that_is_killed_again_and_again_ends_as_an_unbroken_one(tmp_path):
    """The teacher starts to learn at step 18."""
    flags = ("--curriculum", "ddpg", "--steps", 24, "--set=lesson_steps=2", "--set=teacher=paper")
    task, run = {"dropout": 0.3, "batch_norm": True}, tmp_path / "run"
    for fault, step, saved in [
        ("kill_while_saving", 1, None),
        ("kill_while_saving", 6, 5),
        ("kill_while_logging", 10, 9),
        ("kill_before_pruning", 13, 13),
        ("kill", 20, 19),
        ("kill_while_exporting", 24, 24),
    ]:
        Process(tmp_path, *flags, fault=fault, step=step, export=True, **task).ends(-signal.SIGKILL)
        assert getattr(newest(run), "step", None) == saved, fault
    Process(tmp_path, *flags, export=True, **task).ends()
    Process(tmp_path / "unbroken", *flags, **task).ends()
    assert_same_run(run, tmp_path / "unbroken/run")
    final = newest(run)
    assert len(final.curriculum["replay/rewards"]) == 11 and final.curriculum["agent/updates/0"] > 0
    assert checkpoints(run) == ["step-000000023.npz", "step-000000024.npz"]
    assert [path.name for path in (run / "export").iterdir()] == ["1"]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    cwd = tmp_path_factory.mktemp("unbroken")
    Process(cwd).ends()
    return cwd / "run"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_a_signal_saves_and_a_second_process_is_kept_out(number, tmp_path, unbroken):
    process, run = Process(tmp_path, fault="pause", step=8, save_every=np.inf), tmp_path / "run"
    process.wait_for("paused")
    before = contents(run)
    assert_one_line(Process(tmp_path).ends(2), "run: is in use by another process")
    assert contents(run) == before and newest(run) is None
    process.send(number)
    assert last_line(process.ends(128 + number)).startswith("Stopped and saved at step 8;")

    before = contents(run)
    changed = Process(tmp_path, "--batch-size", 8).ends(2)
    assert_one_line(changed, "run: holds a run with other settings (batch_size is 16 there and 8")
    assert contents(run) == before
    assert "Resuming at step 8" in Process(tmp_path).ends().stderr
    assert_same_run(run, unbroken)


def test_a_full_disk_names_the_file_and_loses_nothing(tmp_path, unbroken):
    """The system refuses the writes, by its limit on a file's size."""
    run = tmp_path / "run"
    for fault, step, file, saved in [
        ("fill_disk", 3, "checkpoints/step-000000003.npz", 2),
        ("fill_disk", 10, "metrics.jsonl", 9),
        ("fill_disk_at_events", 15, "tensorboard/events", 14),
        ("fill_disk_at_export", 20, "export/1", 20),
    ]:
        message = last_line(Process(tmp_path, fault=fault, step=step, export=True).ends(2))
        assert message.startswith(f"error: run/{file}")
        assert f"cannot be written ({os.strerror(errno.EFBIG)})" in message
        assert checkpoints(run) == [f"step-{kept:09d}.npz" for kept in (saved - 1, saved)]
    assert_same_run(run, unbroken)


def test_a_damaged_checkpoint_is_set_aside_and_the_one_before_resumes(tmp_path, unbroken):
    run = shutil.copytree(unbroken, tmp_path / "run")
    last = run / "checkpoints/step-000000020.npz"
    kernel = next(value for value in newest(run).model if value.size == 6)
    last.write_bytes(last.read_bytes().replace(kernel.tobytes(), (-kernel).tobytes()))
    messages = Process(tmp_path).ends().stderr
    assert f"{last.name}: passed over, since it is damaged" in messages
    assert "Resuming at step 19" in messages and last.with_suffix(".damaged").exists()
    assert_same_run(run, unbroken)

    for path in run.glob("checkpoints/*.npz"):
        path.write_bytes(b"")
    before = contents(run)
    assert "every checkpoint is damaged" in last_line(Process(tmp_path).ends(2))
    assert contents(run) == before


def test_a_nan_loss_stops_the_run_before_it_is_saved(tmp_path, unbroken):
    message = last_line(Process(tmp_path, fault="poison", step=10, export=True).ends(2))
    assert message.startswith("error: the loss became NaN or infinite at step 11")
    assert newest(tmp_path / "run").step == 10 and not (tmp_path / "run/export").exists()
    Process(tmp_path).ends()
    assert_same_run(tmp_path / "run", unbroken)


def test_a_model_folder_with_a_wrong_hash_or_a_newer_version_is_refused(tmp_path):
    model = shutil.copytree(FIXTURES / "export-v1", tmp_path / "model")
    for name in ("model.onnx", "model.keras"):
        (model / name).write_bytes((model / name).read_bytes() + b"\0")
    scoring = ("-m", "serving", "score", FIXTURES / "prepared-v1", "--model", model)
    training = ("-m", "training.pgm", "--init", model, "--curriculum", "uniform")
    assert_one_line(python(*scoring), "model.onnx: does not match its hash")
    assert_one_line(python(*training, cwd=tmp_path), "model.keras: does not match its hash")
    card = json.loads((model / "card.json").read_text())
    (model / "card.json").write_text(json.dumps(card | {"format_version": 99}))
    for command in (scoring, training):
        assert_one_line(python(*command, cwd=tmp_path), "format version 99", "upgrade")
