"""Comparing sprites: the comparators paper's Tables 2 and 9, and Figure 5."""

from typing import Any

from training import sprites
from training.common import plugins
from training.data.sprites.pairs import ATTRIBUTES, Pairs
from training.solvers.recipes import SPRITE_MODELS
from training.studies.cells import Cell
from training.studies.charts import dimension_chart, dot_chart
from training.studies.comparators import frozen
from training.studies.findings import Findings
from training.studies.lab import Lab, Run, Trial

DIMENSIONS = (1, 2, 4, 8, 32)
_PROBED_PAIRS = 2000
_DATA_FLAGS = ("data", "test_data", "pretrain_data")
_TABLE_2 = {
    "comparator": {"size": 94.05, "x": 79.11, "colour": 97.71},
    "mlp": {"size": 79.52, "x": 66.14, "colour": 78.45},
}
_TABLE_9 = {"difference": 97.71, "absolute": 69.2, "concat": 91.2}


def trial(
    lab: Lab, model: str, attribute: str, encoder: str, freeze: bool = False, **settings: Any
) -> Trial:
    """Returns a setting of `training.sprites`. All its seeds start from one β-VAE.

    At the paper's size the encoder is trained even with `freeze`.
    """
    settings = {"pretrain_seed": 0, "encoder": encoder, **settings}
    request = lab.request(*_DATA_FLAGS, model=model, attribute=attribute, settings=settings)
    if not lab.compact:
        return Trial(sprites.plan_request, request, seeds=10)
    if freeze:
        return Trial(frozen.plan_request, request, seeds=5)
    return Trial(sprites.plan_request, request, seeds=1 if encoder == "cnn" else 5)


def encoders(lab: Lab) -> tuple[str, ...]:
    return ("moments", "cnn") if lab.compact else ("cnn",)


def by_dimension(
    lab: Lab, dimensions: tuple[int, ...], encoder: str = "cnn"
) -> dict[tuple[str, int], list[Run]]:
    """Trains comparators for each attribute, with projections of these sizes."""
    lab.reserve(["projection_dim", "encoder"])
    trials = {
        (name, size): trial(
            lab, "comparator", name, encoder, True, **_unless(1, projection_dim=size)
        )
        for name in ATTRIBUTES
        for size in dimensions
    }
    return lab.run(trials)


def probe_pairs(run: Run, part: str, stream: int = 0) -> Pairs:
    """Draws pairs of test sprites: `within` or `beyond` the training range, or `overall`."""
    from training.tasks.sprites import SpriteTask

    task = run.job.make_task()
    assert isinstance(task, SpriteTask)
    return task.probe(part, min(_PROBED_PAIRS, task.held_out_size("test")), stream)


def _unless(default: object, **setting: object) -> dict[str, Any]:
    """Leaves a default unsaid, so that the run is shared with the studies that never name it."""
    return {key: value for key, value in setting.items() if value != default}


def accuracy(lab: Lab) -> Findings:
    models = lab.models(_TABLE_2, SPRITE_MODELS)
    trials = {
        (f"{model}, {encoder}", name): trial(lab, model, name, encoder)
        for encoder in encoders(lab)
        for model in models
        if model in _TABLE_2
        for name in ATTRIBUTES
    }
    for model in filter(plugins.is_plugin, models):
        for name in ATTRIBUTES:
            request = lab.request(*_DATA_FLAGS, model=model, attribute=name)
            trials[model, name] = Trial(sprites.plan_request, request, seeds=5)
    beyond, within = [], []
    for (row, name), runs in lab.run(trials).items():
        paper = _TABLE_2.get(runs[0].job.config.model, {}).get(name)
        beyond.append(Cell.of(row, name, runs, "test_accuracy", paper))
        within.append(Cell.of(row, f"{name}, training range", runs, "val_accuracy"))
    figure = dot_chart(beyond, "accuracy, %")
    return Findings("Accuracy beyond the training range, %", beyond + within, figure)


def comparator_input(lab: Lab) -> Findings:
    trials = {
        (name, encoder): trial(
            lab, "comparator", "colour", encoder, True, **_unless("difference", comparison=name)
        )
        for encoder in encoders(lab)
        for name in _TABLE_9
    }
    cells = []
    for (name, encoder), runs in lab.run(trials).items():
        row = f"{name}, {encoder}"
        cells.append(Cell.of(row, "unseen colours", runs, "test_accuracy", _TABLE_9[name]))
        cells.append(Cell.of(row, "training range", runs, "val_accuracy"))
    return Findings.of_accuracy("Accuracy by the comparator's input, %", cells)


def projection_dim(lab: Lab) -> Findings:
    cells = [
        Cell.of(f"{name}, {encoder}", str(size), runs)
        for encoder in encoders(lab)
        for (name, size), runs in by_dimension(lab, DIMENSIONS, encoder).items()
    ]
    panels = {encoder: f", {encoder}" for encoder in encoders(lab)}
    figure = dimension_chart(cells, panels, "accuracy beyond the range, %")
    return Findings("Accuracy beyond the training range by projection dimension, %", cells, figure)
