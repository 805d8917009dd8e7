"""What the histogram of the model `general` earns, and what more dimensions cost."""

from dataclasses import replace
from functools import partial

from training.commands import puzzle_command
from training.studies.charts import dot_chart
from training.studies.findings import Cell, Findings
from training.studies.lab import Lab, Trial

_STEPS = 1000
_DESIGNS: dict[str, dict[str, object]] = {
    "1 dimension, 20 bins": {},
    "no histogram": {"bins": 0},
    "2 dimensions, 7 bins each": {"projection_dim": 2, "bins": 7},
    "3 dimensions, 4 bins each": {"projection_dim": 3, "bins": 4},
    "12 rule bits for the triples": {"rule_labels": "bits"},
}


def ablations(lab: Lab) -> Findings:
    """Every row learns PGM-like puzzles from answers and rules, with no teacher."""
    plan = partial(puzzle_command.plan_request, "pgm")
    shared = replace(lab.request(), model="general", curriculum="uniform", steps=_STEPS)
    sizes = {"lesson_steps": _STEPS, "test_size": 2000}
    trials = {
        row: Trial(plan, replace(shared, settings=sizes | _DESIGNS[row]))
        for row in lab.chosen(_DESIGNS)
    }
    cells = [Cell.of(row, "test", runs, "test_accuracy") for row, runs in lab.run(trials).items()]
    figure = dot_chart(cells, "accuracy, %", chance=12.5)
    return Findings("Test accuracy of `general` by its design, %", cells, figure)
