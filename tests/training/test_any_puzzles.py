"""`python -m training.puzzles`, on files of any kind and on a family from outside the package."""

import json
import re
import sys
from unittest.mock import patch

import numpy as np
import pytest

from serving import Scorer, UserError
from tests.helpers import ROOT, assert_one_line, npz_bytes, write_files
from tests.in_process import run_module
from training import families, puzzles
from training.data.families.table import FAMILIES
from training.runs import report

SHORT = ["--batch-size=4", "--set=lesson_steps=2", "--set=validation_size=4", "--set=test_size=6"]


@pytest.fixture
def greys(tmp_path, monkeypatch):
    """The manual's family, as a module in the current folder."""
    blocks = re.findall(
        r"^```python\n(.*?)^```", (ROOT / "docs/plugins.md").read_text(), re.S | re.M
    )
    (tmp_path / "greys.py").write_text(blocks[1])
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    with patch.dict(FAMILIES):
        yield ["--family", "greys:greys"]
    sys.modules.pop("greys", None)


def test_a_family_from_outside_is_trained_exported_and_scored(greys, tmp_path, capsys):
    flags = [*greys, *SHORT, "--set=choices=5", "--set=precision=float32", "--curriculum=uniform"]
    assert puzzles.main([*flags, "--steps=2"]) == 0
    assert capsys.readouterr().out.startswith("test accuracy")
    (run,) = (tmp_path / "runs").glob("greys-general-compact-answers-uniform-seed0-*")
    results, scorer = json.loads((run / "results.json").read_text()), Scorer.load(run)
    assert scorer.card["command"].startswith("python -m training.puzzles --family greys:greys")
    assert set(results["test_accuracy_by_category"]) == {"dark", "light"}
    assert scorer.card["context_panels"] == [3]

    # The scorer gets the panels as they were generated, and must resize them as training did.
    test = sys.modules["greys"].Greys(0, choices=5).take("test", range(6))
    served = scorer.score(**test.inputs).probabilities[range(6), test.labels["answers"]]
    assert -np.log(served).mean() == pytest.approx(results["test_loss"], abs=1e-4)

    longer = puzzles.plan([*flags, "--steps=4"])
    assert longer.folder.path.resolve() == run and longer.results() is None
    with pytest.raises(UserError, match="fingerprint is 1-0-5 there and 1-0-6 here"):
        puzzles.plan([*flags, "--set=choices=6", f"--out={run}"]).results()


def test_a_familys_own_keys_are_checked_and_its_name_is_its_own(greys):
    assert_one_line(run_module("training.puzzles", *greys, "--set=choices=9"), "less than or equal")
    assert_one_line(run_module("training.puzzles", *greys, "--model=len"), "takes only 3 x 3")
    with pytest.raises(UserError, match="registered already"):
        families.register(families.Family("pgm"))


def write_puzzles(folder, context, candidates, colour=False, categories=(None,)):
    rng, files = np.random.default_rng(0), {}
    for index in range(24):
        count = candidates[index % len(candidates)]
        shape = (context + count, 20, 20, 3) if colour else (context + count, 20, 20)
        panels = rng.integers(256, size=shape, dtype=np.uint8)
        files[f"{index}.npz"] = npz_bytes(
            context=panels[:context],
            candidates=panels[context:],
            target=index % count,
            category=categories[index % len(categories)],
        )
    return write_files(folder, files)


@pytest.mark.parametrize(
    "kind, flags, panels, curriculum",
    [
        ((3, [5]), ["--model=general"], (3, 80, 80), "uniform"),
        ((3, [5]), [], (3, 80, 80, 3), "uniform"),
        ((5, [2, 4], True, ("a", "b")), [], (5, 80, 80, 3), "ddpg"),
        ((8, [6], True), ["--model=wren"], (8, 160, 160), "uniform"),
    ],
)
def test_a_model_gets_the_panels_that_it_takes(tmp_path, kind, flags, panels, curriculum):
    job = puzzles.plan(["--data", str(write_puzzles(tmp_path, *kind)), *flags])
    assert (job.config.supervision, job.config.curriculum) == ("answers", curriculum)
    assert job.make_task().held_out("val", [0]).inputs["context"].shape[1:] == panels


@pytest.mark.parametrize("flag", ["--model=general", "--size=compact", "--set=bins=8"])
def test_files_tune_the_shipped_solver_unless_another_model_is_asked_for(tmp_path, flag):
    flags = ["--data", str(write_puzzles(tmp_path / "files", 3, [5])), f"--out={tmp_path / 'run'}"]
    tuned, anew = puzzles.plan(flags), puzzles.plan([*flags, flag])
    assert (tuned.config.init, tuned.config.settings.keep) == ("general", "best")
    assert tuned.config.data["inherited"]["context_panels"] == [3, 5, 8]
    assert anew.config.init is None and tuned.config.settings.variety == 0.75
    assert (tuned.config.size, tuned.config.batch_size) == ("large", 16)
    anew.folder.checkpoints.mkdir(parents=True)
    (anew.folder.checkpoints / "1.npz").touch()
    anew.folder.write_config(anew.config)
    assert puzzles.plan(flags).config.init is None, "a run that has begun goes on as it began"


def test_a_tuned_trial_goes_on_to_the_length_of_a_tuned_run(tmp_path):
    flags = ["--data", str(write_puzzles(tmp_path / "files", 3, [5])), f"--out={tmp_path / 'run'}"]
    flags.append("--batch-size=1")
    full, trial = puzzles.plan(flags), puzzles.plan([*flags, "--steps=2"])
    write_files(trial.folder.path, {"checkpoints/1.npz": b"", "results.json": b"{}"})
    trial.folder.write_config(trial.config)
    assert puzzles.plan(flags).config.steps == full.config.steps


def test_a_few_puzzles_still_get_enough_steps(tmp_path):
    job = puzzles.plan(["--data", str(write_puzzles(tmp_path, 3, [5]))])
    assert (
        job.config.steps >= 600 > 20 * job.config.data["puzzles"]["train"] / job.config.batch_size
    )


@pytest.mark.parametrize(
    "kind, command, cause",
    [
        ((3, [8]), "training.pgm", "python -m training.puzzles"),
        ((8, [6, 8]), "training.raven", "python -m training.puzzles"),
        (
            (5, [8]),
            "training.puzzles --model=len",
            "holds 2 x 3 matrices, but len takes only 3 x 3",
        ),
        ((8, [6, 8]), "training.puzzles --model=lstm", "8 candidates, as lstm needs"),
    ],
)
def test_puzzles_that_do_not_fit_are_sent_to_what_takes_them(tmp_path, kind, command, cause):
    done = run_module(*command.split(), "--data", write_puzzles(tmp_path, *kind))
    assert done.returncode == 2 and cause in done.stderr.splitlines()[-1]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("names", [["$x_$ <b>", "回転", "long " * 60], list(map(str, range(3000)))])
def test_the_report_draws_categories_with_any_names(names):
    history = [{"step": 5, "mixture": dict.fromkeys(names, 1 / len(names))}]
    assert report._image(report._mixture(history, "accuracy"), "").startswith("<img")


def test_a_vae_learns_from_puzzles_with_any_number_of_candidates(tmp_path):
    job = puzzles.plan(["--data", str(write_puzzles(tmp_path, 8, [3])), "--model=vae-wren"])
    task = job.pretraining.make_task()
    for batch in (task.draw([0] * 20, np.random.default_rng(0)), task.held_out("val", range(20))):
        assert {len(pictures) for pictures in batch.inputs.values()} == {20}


@pytest.mark.slow
def test_files_in_colour_are_taught_resumed_and_tuned_on_grey_ones(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_puzzles(tmp_path / "colour", 5, [2, 4], True, ("grow", "turn"))
    write_puzzles(tmp_path / "grey", 3, [3])
    first = ["--data=colour", "--out=first", "--set=random_labels=turn", "--model=general", *SHORT]
    puzzles.plan([*first, "--steps=2"]).run(export=False)
    assert puzzles.main([*first, "--steps=4"]) == 0
    assert "Resuming at step 2" in capsys.readouterr().err
    card = Scorer.load("first").card
    assert (card["curriculum"], card["context_panels"]) == ("ddpg", [5])

    tuned = puzzles.plan(["--data=grey", "--init=first", "--steps=1", *SHORT])
    assert tuned.config.model == "general" and tuned.config.data["colour"]
    assert (tuned.config.settings.keep, tuned.run()["steps"]) == ("best", 1)
    assert Scorer.load(tuned.folder.path).card["context_panels"] == [3, 5]


def test_a_new_run_draws_wide_puzzles_and_an_older_one_keeps_its_own(tmp_path):
    flags = ["--curriculum=uniform", "--steps=1", *SHORT]
    assert puzzles.plan(flags, tmp_path).config.data["variant"] == "wide"
    older = puzzles.plan([*flags, "--variant=simple"], tmp_path)
    older.run(export=False)
    (folder,) = tmp_path.iterdir()
    assert folder.name.startswith("drawn-general-") and "variant" not in older.config.data
    assert puzzles.plan([f"--out={folder}"]).config.data == older.config.data
