"""The default teacher against uniform sampling and today's mixers, at equal seconds."""

from typing import Any, NamedTuple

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
_RANDOM_LABELS: dict[str, Any] = {**SHRUNK, "random_labels": ",".join(_CORRUPTED)}
#: The `order` that leaves those four out.
_CLEAN_ALONE = "shape color progression + line color consistent_union"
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
    "random labels": _Case("pgm", 0.75, {"validation_size": 96, **_RANDOM_LABELS}),
    "half-random labels": _Case(
        "pgm", 0.75, {"validation_size": 96, **_RANDOM_LABELS, "random_label_share": 0.5}
    ),
}


def _trial(lab: Lab, case: _Case, curriculum: str, **settings: Any) -> Trial:
    flags = {"variant": case.variant, "curriculum": curriculum, "minutes": case.minutes}
    settings = _SIZES | case.settings | settings
    request = lab.request(model="general", supervision="rules", settings=settings, **flags)
    return Trial.on(case.family, request, seeds=3)


def compare(lab: Lab) -> Findings:
    """The clock includes making batches, validating and the curriculum's own work."""
    trials: dict[tuple[str, str], Trial] = {}
    for name in lab.chosen(_CASES):
        case = _CASES[name]
        trials |= {(x, name): _trial(lab, case, x) for x in _CURRICULA}
        if "random_labels" in case.settings:
            trials["dropped by hand", name] = _trial(lab, case, "fixed", order=_CLEAN_ALONE)
    cells = [Cell.of(*place, runs) for place, runs in lab.run(trials).items()]
    length = f"after {lab.steps:,} steps" if lab.steps else "at equal seconds"
    return Findings.of_accuracy(f"Test accuracy by curriculum, {length}, %", cells)
