"""Which of a user's files a run trains on, and what a resumed run takes from its folder."""

import json
import os
import shutil
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from serving import UserError
from tests.helpers import FIXTURES, ROOT, pgm_bytes, write_files
from training import sets, sprites
from training.commands.puzzle_command import plan
from training.data.opening import open_source
from training.runs import migrations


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


def store(job, **changes):
    """Leaves the job's folder as if it had begun."""
    config = {"format_version": 1, **job.config.to_dict(), **changes}
    files = {"config.json": json.dumps(config).encode(), "checkpoints/a.npz": b""}
    return write_files(job.folder.path, files)


def test_a_run_on_pictures_that_were_cut_differently_resumes(tmp_path):
    sheet = (ROOT / "serving/http/page/example-raven.png").read_bytes()
    files = {f"{name}.png": sheet for name in "abc"} | {"answers.tsv": b"a\tA\nb\tB\nc\tC\n"}
    flags = ["--data", str(write_files(tmp_path / "sheets", files)), "--curriculum", "uniform"]
    flags += ["--out", str(tmp_path / "run")]
    new = plan("raven", flags)
    data = {key: new.config.data[key] for key in ("name", "puzzles")} | {"fingerprint": "earlier"}
    for reader in ({"picture_reader": 2}, {}):
        store(new, data=data | reader)
        assert plan("raven", flags).results() is None
    with pytest.raises(UserError, match=r"begun on .*sheets; give that as --data"):
        plan("raven", flags[2:])

    later = new.folder.config.stat().st_mtime + 1
    os.utime(tmp_path / "sheets/answers.tsv", (later, later))
    # A run of this release is held to its fingerprint, however old the files are.
    for stored in (None, new.config.data | {"fingerprint": "other pictures"}):
        if stored:
            store(new, data=stored)
            os.utime(new.folder.config, (later + 1, later + 1))
        with pytest.raises(UserError, match=r"begun on other puzzles .*an answer"):
            plan("raven", flags)


def test_a_run_of_this_release_does_not_search_its_files_for_pictures(tmp_path, monkeypatch):
    files = write_files(tmp_path / "files", {f"{i}.npz": pgm_bytes(i) for i in range(3)})
    monkeypatch.setattr(migrations, "is_picture", None)
    flags = ["--data", str(files), "--out", str(tmp_path / "run")]
    store(plan("pgm", flags))
    assert plan("pgm", flags).results() is None


def test_the_folder_of_another_task_names_the_command_that_resumes_it(tmp_path):
    store(sets.plan(["--out", str(tmp_path)]))
    with pytest.raises(UserError, match=r"a run on sets, not on pgm; .* -m training\.sets --out"):
        plan("pgm", ["--out", str(tmp_path)])


def test_a_run_is_not_written_among_its_puzzles(tmp_path):
    write_files(tmp_path, {f"{i}.npz": pgm_bytes(i) for i in range(3)})
    with pytest.raises(UserError, match="choose a --out outside"):
        plan("pgm", ["--data", str(tmp_path), "--out", str(tmp_path / "run")])


@pytest.mark.parametrize(
    "planner, flags",
    [
        (partial(plan, "pgm"), "--model len --regime extrapolation --set most_rules=2 --seed 3"),
        (partial(plan, "pgm"), "--curriculum fixed --set order=all --supervision rules"),
        (partial(plan, "raven"), "--variant raven-fair --batch-size 4 --minutes 2"),
        (sets.plan, "--model deep-sets-max --size paper --set train_size=99 --steps 7"),
        (sprites.plan, "--attribute colour --model mlp --set beta=2"),
    ],
)
def test_the_folder_alone_resumes_a_run(planner, flags, tmp_path):
    begun = planner([*flags.split(), "--out", str(tmp_path)])
    store(begun)
    config = planner(["--out", str(tmp_path)]).config
    assert config.command.startswith(f"{begun.config.command} && python -m training.")
    assert replace(config, command=begun.config.command) == begun.config


def test_a_run_keeps_the_defaults_that_it_began_with(tmp_path, monkeypatch):
    monkeypatch.setattr(migrations, "DROPPED_SETTINGS", ("gone",))
    new = plan("pgm", [], tmp_path)
    settings = new.config.to_dict()["settings"] | {"clip_norm": 7.0, "gone": 1}
    del settings["teacher"], settings["outliers"]
    store(new, steps=4000, batch_size=8, settings=settings)
    job = plan("pgm", [], tmp_path)
    assert job.results() is None and (job.config.steps, job.config.batch_size) == (4000, 8)
    expected = replace(new.config.settings, clip_norm=7.0, teacher="paper", outliers=0.0)
    assert job.config.settings == expected != new.config.settings
    for flag in ("--set=clip_norm=5", "--set=outliers=0.5", "--batch-size=16", "--seed=1"):
        with pytest.raises(UserError, match="holds a run with other settings"):
            plan("pgm", [flag, "--out", str(job.folder.path)]).results()


@pytest.mark.parametrize("name", ["learning-progress", "follow-loss"])
def test_a_run_with_the_deleted_curriculum_goes_on_uniformly(name, tmp_path):
    run = store(plan("pgm", ["--curriculum", "ado"], tmp_path), curriculum=name)
    assert plan("pgm", ["--out", str(run)]).config.curriculum == "uniform"


def test_a_finished_trial_goes_on_to_the_full_length(tmp_path):
    full = plan("pgm", [], tmp_path).config.steps
    run = store(plan("pgm", ["--steps", "100"], tmp_path))
    assert plan("pgm", [], tmp_path).config.steps == 100
    write_files(run, {"results.json": b"{}"})
    assert plan("pgm", [], tmp_path).config.steps == full > 100


@pytest.mark.parametrize("named_folder", [False, True])
def test_a_resumed_run_does_not_need_the_model_that_it_started_from(named_folder, tmp_path):
    start = shutil.copytree(FIXTURES / "export-v1", tmp_path / "start")
    flags = ["--init", str(start), *(["--out", str(tmp_path / "run")] if named_folder else [])]
    begun = plan("pgm", flags, tmp_path)
    store(begun)
    shutil.rmtree(start)
    job = plan("pgm", flags, tmp_path)
    assert (job.config, job.folder.path) == (begun.config, begun.folder.path)
    with pytest.raises(UserError, match="start"):
        plan("pgm", ["--init", str(start), "--seed=1"], tmp_path)


def test_a_shared_vae_is_found_by_its_config(tmp_path):
    flags = ["--model", "vae-wren"]
    renamed = store(plan("pgm", flags, tmp_path).pretraining)
    renamed = renamed.rename(renamed.with_name(f"{renamed.name[:-8]}01234567"))
    assert plan("pgm", flags, tmp_path).pretraining.folder.path == renamed
    assert plan("pgm", [*flags, "--set=beta=2"], tmp_path).pretraining.folder.path != renamed
