"""What each part of the model `general` earns: runs that leave a comparison out, or change it."""

from dataclasses import replace
from pathlib import Path

from training.commands import puzzle_command
from training.commands.job import Job
from training.commands.request import Request
from training.data.mixed import PARTS
from training.settings.models import COMPARISONS
from training.studies.charts import dot_chart
from training.studies.findings import Cell, Findings
from training.studies.lab import Lab, Trial

_STEPS = 500
#: A feature judged in 1 dimension is the design. At 48 one network reads `medium`'s whole panels.
_FEATURE_DIMS = (1, 8, 48)


def _designs() -> dict[str, dict[str, object]]:
    """Returns the settings of each row. The rows on dimensions have no other comparison's help."""
    designs: dict[str, dict[str, object]] = {"all five": {}}
    for left_out in COMPARISONS:
        kept = [name for name in COMPARISONS if name != left_out]
        designs[f"without {left_out}"] = {"comparisons": ",".join(kept)}
    for name in COMPARISONS:
        if name != "features":  # it has the rows below
            designs[f"{name} alone"] = {"comparisons": name}
    for size in _FEATURE_DIMS:
        designs[f"features alone, {size} at a time"] = {
            "comparisons": "features",
            "feature_dim": size,
        }
    return designs


def _plan(request: Request, root: Path) -> Job:
    """The smallest size that has all five comparisons is `medium`."""
    size = "medium" if request.size == "compact" else request.size
    return puzzle_command.plan_request("mixed", replace(request, size=size), root)


def ablations(lab: Lab) -> Findings:
    """Every row has the shipped model's recipe and data, for a small part of its length."""
    shared = replace(lab.request(), curriculum="uniform", supervision="attributes", steps=_STEPS)
    sizes = {"lesson_steps": _STEPS, "validation_size": 96, "test_size": 300 * len(PARTS)}
    designs = _designs()
    trials = {
        row: Trial(_plan, replace(shared, settings=sizes | designs[row]))
        for row in lab.chosen(designs)
    }
    cells = []
    for row, runs in lab.run(trials).items():
        cells.append(Cell.of(row, "all", runs, "test_accuracy"))
        cells += [Cell.of(row, part, runs, "test_accuracy_by_part", group=part) for part in PARTS]
    figure = dot_chart([cell for cell in cells if cell.column == "all"], "accuracy, %")
    return Findings("Test accuracy of `general` by its design, %", cells, figure)
