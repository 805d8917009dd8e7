"""What the projections look like: the comparators paper's Table 10, Figures 4 and 8 to 11."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from training.data.sprites.pairs import ATTRIBUTES, Pairs
from training.studies.cells import Cell
from training.studies.charts import dimension_chart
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
    figure = dimension_chart(cells, panels, "Hausdorff distance")
    return Findings("Hausdorff distance by projection dimension", cells, figure, ".2f")


def _distances(run: Run) -> tuple[float, float]:
    """From a sample of the training range: to the test range, and to another such sample."""
    train, *others = (_projected(run, *x)[0] for x in (("within", 0), ("beyond", 0), ("within", 1)))
    from keras_relational import analysis

    beyond, within = (analysis.hausdorff_distance(train, other) for other in others)
    return beyond, within


def _projected(run: Run, part: str, stream: int = 0) -> tuple[Any, Pairs]:
    """Returns fresh pairs' `Projections`, whose `a` is the second sprite, and the pairs."""
    pairs = sprites.probe_pairs(run, part, stream)
    from keras_relational import analysis

    return analysis.project(run.model(), pairs.inputs()), pairs
