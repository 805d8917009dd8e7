"""The maximum of a set: the comparators paper's Table 1 and Appendix N."""

from training import sets
from training.solvers.recipes import SET_MODELS
from training.studies.cells import Cell
from training.studies.charts import dot_chart
from training.studies.findings import Findings
from training.studies.lab import Lab, Trial

_PAPER = {
    "comparator": 0.0015,
    "deep-sets-max": 0.51,
    "set-transformer": 1.62,
    "relation-network": 16.2,
    "deep-sets-mean": 73.22,
}
_COLUMNS = {"test_mse": "100 to 200", "far_mse": "1,000 to 2,000", "wide_mse": "sets of 400"}


def maximum(lab: Lab) -> Findings:
    models = lab.models(_PAPER, SET_MODELS)
    runs = lab.run({x: Trial(sets.plan_request, lab.request(model=x), seeds=10) for x in models})
    cells = [
        Cell.of(name, column, runs[name], key, _PAPER.get(name) if key == "test_mse" else None)
        for name in models
        for key, column in _COLUMNS.items()
    ]
    figure = dot_chart(cells, "MSE, if above 1e-12", floor=1e-12)
    return Findings("Mean squared error of the maximum", cells, figure, ".2g")
