"""Solvers on the regimes of A-I-RAVEN, which test rules that training never shows."""

from dataclasses import replace
from functools import partial

from training.commands import puzzle_command
from training.data.raven.regimes import REGIMES
from training.studies.charts import dot_chart
from training.studies.findings import Cell, Findings
from training.studies.lab import Lab, Trial

_MODELS = ("general", "len")
_PREFIX = "attributeless-"
_USUAL = [_PREFIX + attribute for attribute in ("color", "size", "type", "position")]


def held_out_rules(lab: Lab) -> Findings:
    """Every model learns from the answers alone, with its own recipe and no teacher."""
    plan = partial(puzzle_command.plan_request, "raven")
    shared = replace(lab.request("data"), curriculum="uniform", supervision="answers")
    trials = {
        (model, regime): Trial(plan, replace(shared, model=model, regime=regime))
        for model in lab.models(_MODELS)
        for regime in lab.regimes(_USUAL, REGIMES)
    }
    cells = []
    for (model, regime), runs in lab.run(trials).items():
        row = f"{model}, {regime.removeprefix(_PREFIX)}"
        cells.append(Cell.of(row, "validation", runs, "unbalanced_val_accuracy"))
        cells.append(Cell.of(row, "test", runs, "test_accuracy"))
    figure = dot_chart(cells, "accuracy, %", chance=12.5)
    return Findings("Accuracy on RAVEN by the attribute whose rules are held out, %", cells, figure)
