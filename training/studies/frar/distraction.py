"""What attributes that vary without a rule cost LEN: the FRAR paper's Figure 1."""

from typing import Any

from matplotlib.figure import Figure

from training.studies.charts import draw_curve
from training.studies.findings import Cell, Findings
from training.studies.frar import trials
from training.studies.frar.teaching import trajectory
from training.studies.frar.trials import SIZE_AND, TYPE_AND
from training.studies.lab import Lab, Run, Trial

MEANS = (0, 1, 2, 3)
SPREADS = (0, 0.8, 1.6)


def _distracted(lab: Lab, mean: float, spread: float) -> Trial:
    puzzles: dict[str, Any] = {
        "triples": f"{TYPE_AND},{SIZE_AND}",
        "most_rules": 1,
        "distractors": "shape size,shape type,shape color,line type,line color",
    }
    return trials.trial(lab, distractor_mean=mean, distractor_spread=spread, **puzzles)


def _separate(row: str, by_type: list[Run], by_size: list[Run]) -> Cell:
    """Averages two models, each tested on the rule that it was trained on."""
    halves = (
        trials.by_category(row, "", *x).values for x in ((by_type, TYPE_AND), (by_size, SIZE_AND))
    )
    values = [None if a is None or b is None else (a + b) / 2 for a, b in zip(*halves, strict=True)]
    return Cell(row, "accuracy", values, by_type + by_size)


def distraction(lab: Lab) -> Findings:
    lab.request()
    counts = dict.fromkeys([*((mean, 0) for mean in MEANS), *((1, spread) for spread in SPREADS)])
    planned: dict[Any, Trial] = {count: _distracted(lab, *count) for count in counts}
    for way in ("A", "B", "A + B"):
        planned |= {(way, hard): trajectory(lab, way, hard) for hard in (False, True)}
    runs = lab.run(planned)
    cells: dict[Any, Cell] = {
        (mean, spread): Cell.of(
            f"mean {mean}, spread {spread}", "accuracy", runs[mean, spread], "test_accuracy"
        )
        for mean, spread in counts
    }
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    ways, means, spreads = figure.subplots(1, 3, sharey=True)
    for hard, name in ((False, "D1 and D2"), (True, "D3 and D4")):
        pair = {
            "separate": _separate(f"{name}, separate", runs["A", hard], runs["B", hard]),
            "joint": Cell.of(f"{name}, joint", "accuracy", runs["A + B", hard], "test_accuracy"),
        }
        draw_curve(ways, pair, label=name)
        cells |= {cell.row: cell for cell in pair.values()}
    draw_curve(means, {mean: cells[mean, 0] for mean in MEANS}, color="C2")
    draw_curve(spreads, {spread: cells[1, spread] for spread in SPREADS}, color="C2")
    ways.set(xlabel="training", ylabel="test accuracy, %", ylim=(0, 100), xlim=(-0.3, 1.3))
    ways.legend(frameon=False)
    means.set(xlabel="distracting attributes, with no spread", xticks=MEANS)
    spreads.set(xlabel="their standard deviation, at a mean of 1", xticks=SPREADS)
    return Findings("LEN's test accuracy by distraction, %", list(cells.values()), figure)
