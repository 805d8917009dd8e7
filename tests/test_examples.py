"""The scripts in `examples/` pose the tasks that they describe, and run."""

import importlib
import runpy
import sys

import numpy as np
import pytest

from tests.helpers import ROOT

EXAMPLES = ROOT / "examples"
SCRIPTS = sorted(path for path in EXAMPLES.glob("*.py") if path.stem != "baselines")


@pytest.fixture(autouse=True)
def beside_the_scripts(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)


@pytest.mark.slow
@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_it_prints_each_model_and_draws_a_plot(script, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [script.name, "--quick", "--out", str(tmp_path)])
    runpy.run_path(str(script), run_name="__main__")
    printed, plots = capsys.readouterr().out, len(list(tmp_path.glob("*.png")))
    for name in ("comparator", "MLP", "Transformer"):
        assert printed.count(f"| {name} |") == plots > 0


@pytest.mark.slow
def test_the_comparator_carries_a_rule_to_glyphs_that_it_never_saw():
    example, baselines = map(importlib.import_module, ("identity_rules", "baselines"))
    task = example.make_task(example.distribution_of_three, np.random.default_rng(0))
    seen, unseen = (
        {row.tobytes() for row in x.reshape(-1, 64)} for x, _ in (task.train, task.test)
    )
    assert (len(seen), len(unseen), len(seen & unseen)) == (5, 95, 0)
    model, _ = baselines.train(example.comparator, task, seed=0, rate=1e-2, epochs=3)
    assert baselines.accuracy(model, task.test) > 99


def test_an_analogys_answer_makes_the_same_step():
    example = importlib.import_module("visual_analogies")
    x, y = example.analogies(example.BLOCK.reshape(7, 7, 7, 7, 4), 50, np.random.default_rng(0))
    fits = (x[:, 3:] - x[:, 2:3] == x[:, 1:2] - x[:, :1]).all(axis=-1)
    np.testing.assert_array_equal(fits, np.eye(7)[y])
    inked = (example.draw(np.array([[0] * 4, [41] * 4])) < 255).sum(axis=(1, 2, 3))
    assert inked.tolist() == [3 * 3, 85 * 85]


def test_a_long_rows_answer_keeps_a_rule_in_every_attribute():
    example = importlib.import_module("long_rows")
    x, y = example.puzzles(10, 1000, 100, np.random.default_rng(0))
    rows = np.concatenate([x[:, :2], x[np.arange(100), 2 + y, None]], axis=1).reshape(100, 3, 3, 4)
    first, previous, last, total = np.moveaxis(rows, -1, 0)
    shared = np.array([last - previous, total, total - 2 * last, total - 2 * first])
    assert (np.ptp(shared, axis=2).min(axis=0) < 1e-5).all()
