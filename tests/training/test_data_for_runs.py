"""Which of a user's files a run trains on, and how the runs of earlier releases are taken up."""

import json
import os

import numpy as np
import pytest

from serving import UserError
from tests.helpers import ROOT, pgm_bytes, write_files
from training.commands.puzzle_command import plan
from training.families.opening import open_source
from training.settings import former


def test_files_that_are_all_named_test_are_trained_on_only_when_asked(tmp_path):
    write_files(tmp_path, {f"PGM_neutral_test_{i}.npz": pgm_bytes(i) for i in range(20)})
    assert open_source("pgm", tmp_path).size("test") == 20
    flags = ["--data", str(tmp_path), "--curriculum", "uniform"]
    with pytest.raises(UserError, match=r"never trained on; .*--new-split"):
        plan("pgm", flags)
    job = plan("pgm", [*flags, "--new-split"])
    assert job.config.data["puzzles"] == {"train": 16, "val": 2, "test": 2}

    task = job.make_task()
    held_out = [task.held_out(split, [0, 1]).inputs["context"] for split in ("val", "test")]
    drawn = task.draw([0] * 200, np.random.default_rng(0)).inputs["context"]
    trained_on = {context.tobytes() for context in drawn}
    assert len(trained_on) == 16
    assert len(trained_on | {context.tobytes() for context in np.concatenate(held_out)}) == 20


@pytest.mark.parametrize("named_folder", [False, True])
def test_a_run_on_pictures_that_were_cut_differently_resumes(named_folder, tmp_path):
    sheet = (ROOT / "serving/http/page/example-raven.png").read_bytes()
    files = {f"{name}.png": sheet for name in "abc"} | {"answers.tsv": b"a\tA\nb\tB\nc\tC\n"}
    flags = ["--data", str(write_files(tmp_path / "sheets", files)), "--curriculum", "uniform"]
    new = plan("raven", flags, tmp_path)
    old = new.folder.path.with_name(f"{new.folder.path.name[:-8]}01234567")
    flags += ["--out", str(old)] if named_folder else []

    def store(data):
        config = {"format_version": 1, **new.config.to_dict(), "data": data}
        write_files(old, {"config.json": json.dumps(config).encode(), "checkpoints/a.npz": b""})

    store({key: new.config.data[key] for key in ("name", "puzzles")} | {"fingerprint": "earlier"})
    job = plan("raven", flags, tmp_path)
    job.folder.check(job.config)
    assert job.folder.path == old

    def assert_not_resumed():
        if named_folder:
            with pytest.raises(UserError, match=r"begun on other puzzles .*an answer"):
                plan("raven", flags, tmp_path)
        else:
            assert plan("raven", flags, tmp_path).folder.path != old

    later = (old / "config.json").stat().st_mtime + 1
    os.utime(tmp_path / "sheets/answers.tsv", (later, later))
    assert_not_resumed()
    # A run of this release is held to its fingerprint.
    store(new.config.data | {"fingerprint": "other pictures"})
    assert_not_resumed()


def test_a_run_is_not_written_among_its_puzzles(tmp_path):
    write_files(tmp_path, {f"{i}.npz": pgm_bytes(i) for i in range(3)})
    with pytest.raises(UserError, match="choose a --out outside"):
        plan("pgm", ["--data", str(tmp_path), "--out", str(tmp_path / "run")])


@pytest.mark.parametrize("begun_with, resumed_with", [(4000, 4000), (100, 3200)])
def test_a_run_keeps_the_default_length_that_it_began_with(begun_with, resumed_with, tmp_path):
    job = plan("pgm", [], tmp_path)
    config = {"format_version": 1, **job.config.to_dict(), "steps": begun_with}
    files = {"config.json": json.dumps(config).encode(), "checkpoints/a.npz": b""}
    write_files(job.folder.path, files)
    assert plan("pgm", [], tmp_path).config.steps == resumed_with


@pytest.mark.parametrize(
    "stored, flags, resumed_with",
    [
        ({"clip_norm": 7.0}, [], 7.0),
        ({}, [], 7.0),
        ({"clip_norm": 5.0}, [], 5.0),
        ({"clip_norm": 9.0}, [], None),
        ({"clip_norm": 7.0}, ["--set=clip_norm=5"], None),
    ],
    ids=["former default", "newer key", "today's default", "a user's value", "another is given"],
)
def test_a_run_keeps_a_former_default_setting(stored, flags, resumed_with, tmp_path, monkeypatch):
    monkeypatch.setattr(former, "FORMER_DEFAULTS", [former.Former("clip_norm", 7.0)])
    flags = [*flags, "--out", str(tmp_path)]
    config = {"format_version": 1, **plan("pgm", flags).config.to_dict()}
    assert config["settings"].pop("clip_norm") == 5.0
    config["settings"] |= stored
    write_files(tmp_path, {"config.json": json.dumps(config).encode(), "checkpoints/a.npz": b""})
    job = plan("pgm", flags)
    if resumed_with is None:
        with pytest.raises(UserError, match="clip_norm is"):
            job.folder.check(job.config)
    else:
        job.folder.check(job.config)
        assert job.config.settings.clip_norm == resumed_with
