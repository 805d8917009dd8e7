"""The FRAR paper's claims, without attribute labels, after a control that its teacher must pass."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from training.curricula import Uniform
from training.studies.cells import Cell
from training.studies.charts import dot_chart
from training.studies.comparators import pgm
from training.studies.findings import Findings
from training.studies.lab import Lab, Run, Trial, sound

_LESSONS, _LESSON_STEPS = 300, 3
_SHARED = {"lesson_steps": 100, "validation_size": 48, "test_size": 1000, "disturbance": 0}
_TEACHER = {"teacher": "paper", "lesson_steps": _LESSON_STEPS}
_TYPE, _SIZE = "shape type AND", "shape size AND"
_D1_D2 = {
    "triples": f"{_TYPE},{_SIZE}",
    "most_rules": 1,
    "distractors": "shape size,shape type",
    "distraction": 0,
}
#: In these the attribute without the rule varies at random.
_D3_D4 = _D1_D2 | {"distraction": 1}
#: The control: one of the two has random answers in training, so the other deserves the lessons.
_PLANTED = _D1_D2 | {"random_labels": _SIZE}
#: By row, the curriculum and the settings of a `general` student.
_TAUGHT: dict[str, tuple[str, dict[str, Any]]] = {
    "random labels, equal shares": ("uniform", _PLANTED),
    "random labels, teacher": ("ddpg", _PLANTED | _TEACHER),
    "D1 + D2": ("uniform", _D1_D2),
    "D3 + D4": ("uniform", _D3_D4),
    "D3, D4": ("fixed", _D3_D4 | {"order": f"{_TYPE}, {_SIZE}"}),
    "D3, D4, D3 + D4": ("fixed", _D3_D4 | {"order": f"{_TYPE}, {_SIZE}, all"}),
    "D3 + D4, plain": (f"{__name__}:UnequalFiles", _D3_D4),
    "D3 + D4, teacher": ("ddpg", _D3_D4 | _TEACHER),
}
#: The two rows that each claim compares, the one that it favours first.
_CLAIMS = {
    "the teacher gains in the control": ("random labels, teacher", "random labels, equal shares"),
    "distracting features hurt": ("D1 + D2", "D3 + D4"),
    "what is trained on last matters": ("D3 + D4", "D3, D4"),
    "an order beats joint training": ("D3, D4, D3 + D4", "D3 + D4"),
    "the teacher beats plain sampling": ("D3 + D4, teacher", "D3 + D4, plain"),
    "the teacher beats equal shares": ("D3 + D4, teacher", "D3 + D4"),
    "LEN beats WReN": ("len", "wren"),
    "a comparator beats its MLP twin": ("comparator", "mlrn-p"),
}
#: A claim fails once a gain of this many points is ruled out. The paper's are 2.8 or more.
_LEAST_GAIN = 2.5


class UnequalFiles(Uniform):
    """Plain sampling from files among which the first category is four times as common."""

    def __init__(self, categories: Sequence[str], seed: int) -> None:
        super().__init__(len(categories))

    def mixture(self) -> np.ndarray:
        return np.array([0.8, 0.2])


def verdict(gain: Cell, can_fail: bool = True) -> str:
    """`can_fail` is false for a set-up that has not shown that it finds a planted gain."""
    low, high = gain.interval or (-np.inf, np.inf)
    if low > 0:
        return "holds"
    return "does not hold" if can_fail and high < _LEAST_GAIN else "cannot be told"


def _trial(lab: Lab, row: str) -> Trial:
    if row not in _TAUGHT:
        regime = "neutral" if row in ("len", "wren") else "extrapolation"
        twin: dict[str, Any] = {"combiner": "dense"} if row == "comparator" else {}
        return pgm.trial(lab, row, regime, seeds=3, **twin)
    curriculum, settings = _TAUGHT[row]
    flags = {"curriculum": curriculum, "settings": _SHARED | settings}
    steps = _LESSONS * _LESSON_STEPS
    request = lab.request(model="general", supervision="rules", steps=steps, **flags)
    return Trial.on("pgm", request, seeds=3)


def _gain(claim: str, found: dict[str, list[Run]], control_passed: bool) -> Cell:
    """A seed has the same starting weights in both rows, if they have the same model."""
    first, second = (Cell.of(x, "", found[x]) for x in _CLAIMS[claim])
    pairs = zip(first.values, second.values, strict=True)
    gains = [None if a is None or b is None else a - b for a, b in pairs]
    gain = Cell(claim, "points gained", gains, [*first.runs, *second.runs])
    needs_control = _CLAIMS[claim][0] == "D3 + D4, teacher"
    return replace(gain, row=f"{claim}: {verdict(gain, control_passed or not needs_control)}")


def _steering(runs: list[Run]) -> Cell:
    """By how many points the clean category's share is over a half, in the last third of a run."""
    leads = []
    for run in sound(runs):
        lessons = run.job.folder.metrics.read_text().splitlines()
        shares = [json.loads(x)["mixture"][_TYPE] for x in lessons[2 * len(lessons) // 3 :]]
        leads.append(100 * float(np.mean(shares)) - 50)
    lead = Cell.measured("the teacher favours the clean labels", "points gained", leads, runs)
    return replace(lead, row=f"{lead.row}: {verdict(lead)}")


def claims(lab: Lab) -> Findings:
    rows = lab.chosen([*_TAUGHT, "len", "wren", "comparator", "mlrn-p"])
    found = lab.run({row: _trial(lab, row) for row in rows})
    cells = [Cell.of(row, "accuracy", runs) for row, runs in found.items()]
    figure = dot_chart(cells, "test accuracy, %", chance=12.5)
    passed = False
    if control := found.get("random labels, teacher"):
        cells.append(_steering(control))
        passed = verdict(cells[-1]) == "holds"
    cells += [_gain(x, found, passed) for x, pair in _CLAIMS.items() if set(pair) <= set(rows)]
    return Findings("Test accuracy, %, and the verdict on each claim", cells, figure)
