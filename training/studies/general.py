"""The studies of the solver `general`: its parts, and the rules that it was never shown."""

from functools import partial

from training.data.raven.regimes import REGIMES
from training.studies.cells import Cell
from training.studies.findings import Findings
from training.studies.lab import Lab, Trial

_DESIGN_STEPS = 1000
_DESIGNS: dict[str, dict[str, object]] = {
    "1 dimension, 20 bins": {},
    "no histogram": {"bins": 0},
    "2 dimensions, 7 bins each": {"projection_dim": 2, "bins": 7},
    "3 dimensions, 4 bins each": {"projection_dim": 3, "bins": 4},
    "12 rule bits for the triples": {"rule_labels": "bits"},
}


def design(lab: Lab) -> Findings:
    """Tells what the histogram of `general` earns, and what more dimensions cost.

    Every row learns PGM-like puzzles from answers and rules, with no teacher.
    """
    request = partial(lab.request, model="general", curriculum="uniform", steps=_DESIGN_STEPS)
    sizes = {"lesson_steps": _DESIGN_STEPS, "test_size": 2000}
    rows = lab.chosen(_DESIGNS)
    trials = {x: Trial.on("pgm", request(settings=sizes | _DESIGNS[x])) for x in rows}
    cells = [Cell.of(row, "test", runs) for row, runs in lab.run(trials).items()]
    return Findings.of_accuracy("Test accuracy of `general` by its design, %", cells, chance=12.5)


def raven_regimes(lab: Lab) -> Findings:
    """Tests the rules that A-I-RAVEN's regimes never show in training.

    Every model learns from the answers alone, with its own recipe and no teacher.
    """
    request = partial(lab.request, "data", curriculum="uniform", supervision="answers")
    usual = [f"attributeless-{attribute}" for attribute in ("color", "size", "type", "position")]
    trials = {
        (model, regime): Trial.on("raven", request(model=model, regime=regime))
        for model in lab.models(("general", "len"))
        for regime in lab.regimes(usual, REGIMES)
    }
    cells = []
    for (model, regime), runs in lab.run(trials).items():
        row = f"{model}, {regime.removeprefix('attributeless-')}"
        cells.append(Cell.of(row, "validation", runs, "unbalanced_val_accuracy"))
        cells.append(Cell.of(row, "test", runs))
    title = "Accuracy on RAVEN by the attribute whose rules are held out, %"
    return Findings.of_accuracy(title, cells, chance=12.5)
