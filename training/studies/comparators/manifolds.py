"""The studies that examine trained comparators: Table 10, and Figures 4, 6 and 8 to 11."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from training.data.sprites.pairs import ATTRIBUTES, Pairs
from training.solvers.recipes import SPRITE_MODELS
from training.studies.cells import Cell
from training.studies.comparators import sprites
from training.studies.findings import Findings
from training.studies.lab import Lab, Run, sound

_TABLE_10 = {"size": 0.945, "x": 0.796, "colour": 0.977}
_RANGES = {"within": "training range", "beyond": "test range"}
_EQUAL = 1
_OBSERVED = (
    "training range off the line",
    "test range off the line",
    'share of the plane more "equal" than 0',
)
_SIZES = (30, 100, 1000, 10_000, 60_000)
#: They keep 2, 3 and 4 of the 6 sizes.
_RATIOS = (0.3, 0.5, 0.6)
_PARTS = ("within", "beyond", "overall")
_DELTA = 0.05
_PROBED_PAIRS = 2000


def correlation(lab: Lab) -> Findings:
    encoders = sprites.encoders(lab)
    keys = [(encoder, name) for encoder in encoders for name in ATTRIBUTES]
    found = lab.run({(e, name): sprites.trial(lab, "comparator", name, e) for e, name in keys})
    from keras_relational import analysis

    figure = Figure(figsize=(10, 2.9 * len(encoders)), layout="constrained")
    cells = []
    for ((encoder, name), runs), axes in zip(
        found.items(), figure.subplots(len(encoders), 3).flat, strict=True
    ):
        samples = [_projected(run, "overall") for run in sound(runs)]
        values = [abs(analysis.correlation(x.a, pairs.values[:, 1]).item()) for x, pairs in samples]
        cells.append(replace(Cell.measured(encoder, name, values, runs), paper=_TABLE_10[name]))
        if samples:
            points, pairs = samples[0]
            analysis.plot_correlation(points.a, pairs.values[:, 1], axes=axes)
            axes.set(title=f"{encoder}, seed {sound(runs)[0].job.config.seed}", xlabel=name)
    title = "Pearson's |r| between the projection and the attribute, over its whole range"
    return Findings(title, cells, figure, ".3f")


def landscape(lab: Lab) -> Findings:
    """Plots each attribute's first seed, then x's landscape for three more."""
    found = sprites.by_dimension(lab, (2,))
    from keras_relational import analysis

    figure = Figure(figsize=(12, 9.6), layout="constrained")
    scatters, landscapes, others = figure.subplots(3, 3)
    cells = []
    for column, ((name, _), runs) in enumerate(found.items()):
        measured = []
        for place, run in enumerate(sound(runs)):
            samples = {label: _projected(run, part) for part, label in _RANGES.items()}
            seen = {label: sample for label, (sample, _) in samples.items()}
            ground = analysis.landscape(run.model(), *seen.values(), unit=_EQUAL)
            measured.append(_observations(ground.values, *(x.a[:, 0] for x in seen.values())))
            if place == 0:
                points = {k: (x.a, pairs.values[:, 1]) for k, (x, pairs) in samples.items()}
                analysis.plot_projections(points, axes=scatters[column])
                scatters[column].set_title(f"{name}: projections")
            if place == 0 or (name == "x" and place <= len(others)):
                axes = others[place - 1] if place else landscapes[column]
                analysis.plot_landscape(ground, seen, axes)
                axes.set_title(f'{name}: the logit of "equal", seed {run.job.config.seed}')
        for index, heading in enumerate(_OBSERVED):
            cells.append(Cell.measured(name, heading, [x[index] for x in measured], runs))
    for axes in others:
        if not axes.has_data():
            axes.set_axis_off()
    return Findings(
        "Section 3.4's observations on projections of two dimensions", cells, figure, ".3f"
    )


def _observations(equal: np.ndarray, train: np.ndarray, test: np.ndarray) -> tuple[float, ...]:
    """Returns `_OBSERVED`. Distances from the training points' line are in deviations along it."""
    variances, directions = np.linalg.eigh(np.cov(train.T))
    off = [(x - train.mean(axis=0)) @ directions[:, 0] for x in (train, test)]
    off_train, off_test = (np.sqrt(np.mean(x**2) / variances[1]).item() for x in off)
    centre = equal[len(equal) // 2, len(equal) // 2]
    return off_train, off_test, np.mean(equal > centre).item()


def hausdorff(lab: Lab) -> Findings:
    found = sprites.by_dimension(lab, sprites.DIMENSIONS)
    cells, control = [], " (control)"
    for (name, size), runs in found.items():
        measured = [_distances(run) for run in sound(runs)]
        cells += [
            Cell.measured(name, str(size), [beyond for beyond, _ in measured], runs),
            Cell.measured(name + control, str(size), [within for _, within in measured], runs),
        ]
    panels = {"training against test range": "", "two samples of the training range": control}
    figure = sprites.dimension_chart(cells, panels, "Hausdorff distance")
    return Findings("Hausdorff distance by projection dimension", cells, figure, ".2f")


def _distances(run: Run) -> tuple[float, float]:
    """From a sample of the training range: to the test range, and to another such sample."""
    train, *others = (_projected(run, *x)[0] for x in (("within", 0), ("beyond", 0), ("within", 1)))
    from keras_relational import analysis

    beyond, within = (analysis.hausdorff_distance(train, other) for other in others)
    return beyond, within


def sample_complexity(lab: Lab) -> Findings:
    """Definition 2.1, under truncation. Every run has as many steps, however few its pairs."""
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

    samples = [_probe_pairs(run, part) for part in _PARTS]
    answers = [ops.convert_to_numpy(model(pairs.inputs())).argmax(axis=1) for pairs in samples]
    return [np.mean(x == pairs.answers).item() for x, pairs in zip(answers, samples, strict=True)]


def _probe_pairs(run: Run, part: str, stream: int = 0) -> Pairs:
    """Draws pairs of test sprites: `within` or `beyond` the training range, or `overall`."""
    from training.tasks.sprites import SpriteTask

    task = run.job.make_task()
    assert isinstance(task, SpriteTask)
    return task.probe(part, min(_PROBED_PAIRS, task.held_out_size("test")), stream)


def _projected(run: Run, part: str, stream: int = 0) -> tuple[Any, Pairs]:
    """Returns such pairs' `Projections`, whose `a` is the second sprite, and the pairs."""
    pairs = _probe_pairs(run, part, stream)
    from keras_relational import analysis

    return analysis.project(run.model(), pairs.inputs()), pairs
