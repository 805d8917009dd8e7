"""Sample complexity under truncation: the comparators paper's Definition 2.1 and Figure 6."""

import math
from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure

from training.solvers.recipes import SPRITE_MODELS
from training.studies.cells import Cell
from training.studies.comparators import sprites
from training.studies.findings import Findings
from training.studies.lab import Lab, Run

_SIZES = (30, 100, 1000, 10_000, 60_000)
#: They keep 2, 3 and 4 of the 6 sizes.
_RATIOS = (0.3, 0.5, 0.6)
_PARTS = ("within", "beyond", "overall")
_DELTA = 0.05


def sample_complexity(lab: Lab) -> Findings:
    """Every run has as many steps, however few its pairs."""
    keys = [(model, ratio) for ratio in _RATIOS for model in SPRITE_MODELS]
    trials, encoder = {}, sprites.encoders(lab)[0]
    for model, ratio in keys:
        for size in _SIZES:
            trial = sprites.trial(
                lab, model, "size", encoder, True, truncation=ratio, train_size=size
            )
            request = replace(trial.request, steps=1000 if lab.compact else 18_750)
            trials[model, ratio, size] = replace(trial, request=request, seeds=3)
    found = lab.run(trials)
    from keras_relational import analysis

    cells, curves = [], {}
    for model, ratio in keys:
        runs = [found[model, ratio, size] for size in _SIZES]
        # (seed, part, size)
        shares = np.array([[_shares(run) for run in seeds] for seeds in runs]).transpose(1, 2, 0)
        row = f"{model}, β = {ratio}"
        means = np.ma.masked_invalid(shares).mean(axis=0).filled(math.nan)
        curves[row] = analysis.LearningCurve(_SIZES, *means.tolist())
        for part, values in zip(_PARTS, 100 * shares[..., -1].T, strict=True):
            cells.append(Cell(row, f"% {part}", values.tolist(), runs[-1]))
        least = [analysis.LearningCurve(_SIZES, *x).sample_complexity(_DELTA) for x in shares]
        cells.append(Cell(row, f"pairs for δ = {_DELTA}", least, [x for y in runs for x in y]))
    figure = Figure(figsize=(10, 4), layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True)
    analysis.plot_learning_curves(dict(list(curves.items())[-2:]), axes=left)
    analysis.plot_learning_curves(curves, ("overall",), right)
    left.set_title("within and beyond the training range")
    right.set_title("on all sizes, by truncation")
    title = f"Comparing sizes: accuracy with {_SIZES[-1]:,} pairs, and the sample complexity"
    return Findings(title, cells, figure)


def _shares(run: Run) -> list[float]:
    if run.diverged:
        return [math.nan] * len(_PARTS)
    model = run.model()
    from keras import ops

    samples = [sprites.probe_pairs(run, part) for part in _PARTS]
    answers = [ops.convert_to_numpy(model(pairs.inputs())).argmax(axis=1) for pairs in samples]
    return [np.mean(x == pairs.answers).item() for x, pairs in zip(answers, samples, strict=True)]
