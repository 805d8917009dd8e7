"""The teacher against other ways to mix categories: the FRAR paper's Table 1, and our tests."""

import json
from dataclasses import replace
from functools import partial
from typing import Any

from matplotlib.figure import Figure

from training.commands import puzzle_command
from training.studies.charts import dot_chart, draw_dots, draw_shares
from training.studies.comparators.pgm import SHRUNK
from training.studies.findings import Cell, Findings
from training.studies.frar import trials
from training.studies.frar.trials import PAPERS_TEACHER, SIZE_AND, TEACHER, TYPE_AND, UNIFORM
from training.studies.lab import Lab, Run, Trial

#: By trajectory, without and with distraction. A has the rule on type, and B that on size.
_TABLE_1 = {
    "A": (74.2, 52.5),
    "B, A": (79.5, 58.4),
    "B": (60.2, 64.5),
    "A, B": (77.5, 65.9),
    "A + B": (81.0, 58.2),
    "A, B, A + B": (81.8, 61.0),
    "A, B, A, A + B": (81.5, 59.6),
    "B, A, B, A + B": (81.3, 62.1),
    TEACHER: (None, None),
    PAPERS_TEACHER: (82.1, 67.6),
}
_CORRUPTED = (
    *("shape size progression", "shape size consistent_union"),
    *("shape color consistent_union", "line color progression"),
)
RANDOM_LABELS: dict[str, Any] = {**SHRUNK, "random_labels": ",".join(_CORRUPTED)}


def trajectory(lab: Lab, way: str, distracted: bool) -> Trial:
    """Uniform sampling and the teachers get 3 seeds where the paper's claim is made."""
    puzzles = trials.two_rules(distracted)
    if way in ("A + B", TEACHER, PAPERS_TEACHER):
        curriculum = UNIFORM if way == "A + B" else way
        return trials.trial(lab, curriculum, seeds=3 if distracted else 1, **puzzles)
    order = way.translate({ord("A"): TYPE_AND, ord("B"): SIZE_AND})
    return trials.trial(lab, "fixed", order=order, **puzzles)


def trajectories(lab: Lab) -> Findings:
    """The paper does not say what a trajectory is tested on. We take it to be its last stage."""
    lab.request()
    ways = lab.chosen(_TABLE_1)
    found = lab.run({(x, hard): trajectory(lab, x, hard) for hard in (True, False) for x in ways})
    cells: list[Cell] = []
    marked: list[Cell] = []
    for (way, hard), runs in sorted(found.items(), key=lambda item: item[0][1]):
        row = way.replace("A", "3" if hard else "1").replace("B", "4" if hard else "2")
        row = f"{row} on {'3 + 4' if hard else '1 + 2'}" if row == way else row
        own = {
            "A": trials.by_category(row, "type (D1, D3)", runs, TYPE_AND),
            "B": trials.by_category(row, "size (D2, D4)", runs, SIZE_AND),
            "both": Cell.of(row, "both", runs, "test_accuracy"),
        }
        last = way.split(", ")[-1] if way.split(", ")[-1] in own else "both"
        own[last] = replace(own[last], paper=_TABLE_1[way][hard])
        marked += own.values()
        cells += [*own.values(), trials.seconds(row, runs)]
    shares = {
        f"{way} on 3 + 4": [_shares(run, (TYPE_AND,)) for run in found[way, True]]
        for way in (TEACHER, PAPERS_TEACHER)
        if way in ways
    }
    figure = _plot(marked, shares, "the share of D3")
    return Findings("LEN's test accuracy by trajectory, %", cells, figure)


def random_labels(lab: Lab) -> Findings:
    """Four of six categories have random answers in training. Validation and test are clean."""
    lab.request()
    setting: dict[str, Any] = {"model": "comparator", "supervision": "rules", "seeds": 3}
    found = lab.run(
        {
            name: trials.trial(lab, name, **setting, **RANDOM_LABELS)
            for name in (UNIFORM, TEACHER, PAPERS_TEACHER)
        }
    )
    cells = [Cell.of(name, "accuracy", runs, "test_accuracy") for name, runs in found.items()]
    shares = {
        name: [_shares(run, _CORRUPTED) for run in found[name]]
        for name in (TEACHER, PAPERS_TEACHER)
    }
    figure = _plot(cells, shares, "the share with random labels")
    cells += [trials.seconds(name, runs) for name, runs in found.items()]
    return Findings("Test accuracy with random labels in 4 of 6 categories, %", cells, figure)


def default_runs(lab: Lab) -> Findings:
    """The commands as they are, but for the curriculum."""
    request = lab.request("data")
    planned = {
        (family, name): Trial(
            partial(puzzle_command.plan_request, family), replace(request, curriculum=name), seeds=3
        )
        for family in lab.chosen(("pgm", "raven"))
        for name in ("uniform", "ddpg")
    }
    found = {f"{family}, {name}": runs for (family, name), runs in lab.run(planned).items()}
    cells = [Cell.of(row, "accuracy", runs, "test_accuracy") for row, runs in found.items()]
    figure = dot_chart(cells, "%")
    cells += [trials.seconds(row, runs) for row, runs in found.items()]
    return Findings("Test accuracy of the default runs, %", cells, figure, ".2f")


def _plot(cells: list[Cell], shares: dict[str, list[dict[int, float]]], label: str) -> Figure:
    """Draws the accuracies, and below them any teacher's mixture over time."""
    if not shares:
        return dot_chart(cells, "accuracy, %", chance=12.5)
    heights = (1.2 + 0.33 * len({cell.row for cell in cells}), 2.8)
    figure = Figure(figsize=(9.6, sum(heights)), layout="constrained")
    above, below = figure.subfigures(2, height_ratios=heights, squeeze=False)[:, 0]
    draw_dots(above, cells, "accuracy, %", chance=12.5)
    draw_shares(below, shares, label)
    return figure


def _shares(run: Run, categories: tuple[str, ...]) -> dict[int, float]:
    """Returns these categories' share of each lesson, by its last step."""
    if run.diverged:
        return {}
    records = map(json.loads, run.job.folder.metrics.read_text().splitlines())
    return {x["step"]: sum(x["mixture"][name] for name in categories) for x in records}
