"""The studies of our own teacher and solver, which repeat nothing in the two papers."""

from functools import partial
from typing import Any, NamedTuple

from training.data.raven.regimes import REGIMES
from training.studies.cells import Cell
from training.studies.comparators.pgm import SHRUNK
from training.studies.findings import Findings
from training.studies.lab import Lab, Trial

_CURRICULA = ("uniform", "ddpg", "ado", "aioli")
_CORRUPTED = (
    *("shape size progression", "shape size consistent_union"),
    *("shape color consistent_union", "line color progression"),
)
#: Four of six categories have random answers in training. Validation and test are clean.
RANDOM_LABELS: dict[str, Any] = {**SHRUNK, "random_labels": ",".join(_CORRUPTED)}
#: The `order` that leaves those four out.
CLEAN_ALONE = "shape color progression + line color consistent_union"
_SIZES = {"lesson_steps": 100, "test_size": 1500}


class _Case(NamedTuple):
    family: str
    minutes: float
    settings: dict[str, Any]
    variant: str | None = None


_CASES = {
    "PGM-like": _Case("pgm", 3, {"validation_size": 290}),
    "I-RAVEN": _Case("raven", 1.5, {"validation_size": 180}),
    "drawn": _Case("drawn", 1.5, {"validation_size": 180}, "wide"),
    "random labels": _Case("pgm", 0.75, {"validation_size": 96, **RANDOM_LABELS}),
    "half-random labels": _Case(
        "pgm", 0.75, {"validation_size": 96, **RANDOM_LABELS, "random_label_share": 0.5}
    ),
}

_DESIGN_STEPS = 1000
_DESIGNS: dict[str, dict[str, object]] = {
    "1 dimension, 20 bins": {},
    "no histogram": {"bins": 0},
    "2 dimensions, 7 bins each": {"projection_dim": 2, "bins": 7},
    "3 dimensions, 4 bins each": {"projection_dim": 3, "bins": 4},
    "12 rule bits for the triples": {"rule_labels": "bits"},
}


def _trial(lab: Lab, case: _Case, curriculum: str, **settings: Any) -> Trial:
    flags = {"variant": case.variant, "curriculum": curriculum, "minutes": case.minutes}
    settings = _SIZES | case.settings | settings
    request = lab.request(model="general", supervision="rules", settings=settings, **flags)
    return Trial.on(case.family, request, seeds=3)


def curricula(lab: Lab) -> Findings:
    """Sets the default teacher against uniform sampling and today's mixers, at equal seconds.

    The clock includes making batches, validating and the curriculum's own work.
    """
    trials: dict[tuple[str, str], Trial] = {}
    for name in lab.chosen(_CASES):
        case = _CASES[name]
        trials |= {(x, name): _trial(lab, case, x) for x in _CURRICULA}
        if "random_labels" in case.settings:
            trials["dropped by hand", name] = _trial(lab, case, "fixed", order=CLEAN_ALONE)
    cells = [Cell.of(*place, runs) for place, runs in lab.run(trials).items()]
    length = f"after {lab.steps:,} steps" if lab.steps else "at equal seconds"
    return Findings.of_accuracy(f"Test accuracy by curriculum, {length}, %", cells)


def general_design(lab: Lab) -> Findings:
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
