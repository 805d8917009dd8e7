"""Solvers on PGM: the comparators paper's Tables 3, 7, 8 and 11."""

from collections.abc import Mapping
from typing import Any

from training.data.pgm.regimes import REGIMES
from training.solvers.papers import FULLY_PRETRAINED
from training.studies.cells import Cell
from training.studies.findings import Findings
from training.studies.lab import Lab, Trial

#: Generated puzzles for compact models: one rule of six, on ordered values, and no distractors.
SHRUNK = {
    "triples": ",".join(
        f"{attribute} {relation}"
        for attribute in ("shape size", "shape color", "line color")
        for relation in ("progression", "consistent_union")
    ),
    "most_rules": 1,
    "distraction": 0,
}
_STEPS = 1000
_COMPACT = {"lesson_steps": 500, "validation_size": 500, "test_size": 1000}
_PRETRAIN_STEPS = 2000
_MODELS = ("comparator", "mlrn-p", "wren", "vae-wren", "mlrn", "mxgnet")
_TABLE_3 = {"comparator": 25.9, "mlrn-p": 18.1, "wren": 17.2, "mlrn": 14.9, "mxgnet": 18.9}
_TABLE_7 = {0.25: 20.1, 0.5: 24.2, 1: 25.9}
#: By β and the share of the usual number of latents.
_TABLE_8 = {(4, 0.5): 23.5, (4, 1): 25.1, (1, 1): 25.9}
_TABLE_11 = {
    "neutral": {"comparator": 90.1, "wren": 76.9, "mlrn": 98.0, "mxgnet": 89.6},
    "interpolation": {"comparator": 85.4, "wren": 67.4, "mlrn": 57.8, "mxgnet": 84.6},
}


def trial(
    lab: Lab, model: str, regime: str = "extrapolation", seeds: int = 1, **settings: Any
) -> Trial:
    """Gives all models the same puzzles and labels, and as many. Seeds share one β-VAE."""
    shared: dict[str, Any] = {"pretrain_seed": 0}
    if lab.compact:
        # A regime that holds out rules needs them all.
        shrinks = lab.generated and not REGIMES[regime].held_out
        shared |= _COMPACT | (SHRUNK if shrinks else {})
    elif model in ("comparator", "mlrn-p"):
        shared |= FULLY_PRETRAINED
    if "distractor_mean" in lab.given:
        shared.pop("distraction", None)
    length = {"steps": _STEPS} if lab.compact else {"epochs": 50}
    flags = {"curriculum": "uniform", "supervision": "rules", "settings": shared | settings}
    request = lab.request("data", "pretrain_data", model=model, regime=regime, **flags, **length)
    return Trial.on("pgm", request, seeds)


def _beyond_and_within(
    lab: Lab, title: str, trials: Mapping[str, Trial], paper: Mapping[str, float]
) -> Findings:
    if lab.compact and lab.generated:
        title += ", on puzzles far easier than PGM's, with one rule and no distraction"
    cells = []
    for row, runs in lab.run(trials).items():
        cells.append(Cell.of(row, "extrapolation", runs, "test_accuracy", paper.get(row)))
        cells.append(Cell.of(row, "training range", runs, "val_accuracy"))
    return Findings.of_accuracy(title, cells, chance=12.5)


def extrapolation(lab: Lab) -> Findings:
    trials = {
        "comparator": trial(lab, "comparator", seeds=5),
        # The paper's own design, which differs from MLRN-P in the comparators alone.
        "comparator, dense": trial(lab, "comparator", seeds=3, combiner="dense"),
        "mlrn-p": trial(lab, "mlrn-p", seeds=5),
        **{model: trial(lab, model) for model in _MODELS[2:]},
    }
    paper = dict(_TABLE_3)
    if lab.compact:
        paper["comparator, dense"] = paper.pop("comparator")
    else:
        del trials["comparator, dense"]
    trials = {row: trials.get(row) or trial(lab, row, seeds=5) for row in lab.models(trials)}
    return _beyond_and_within(lab, "Accuracy in the extrapolation regime, %", trials, paper)


def projection_count(lab: Lab) -> Findings:
    """Compact models are the dense ones here, since the others have a projection a feature."""
    most, design = (64, {"combiner": "dense"}) if lab.compact else (512, {})
    trials, paper = {}, {}
    for share, figure in _TABLE_7.items():
        count = int(share * most)
        changed: dict[str, Any] = design | ({"projections": count} if share < 1 else {})
        trials[f"K = {count}"] = trial(lab, "comparator", **changed)
        paper[f"K = {count}"] = figure
    return _beyond_and_within(lab, "Accuracy by the number of projections, %", trials, paper)


def pretraining(lab: Lab) -> Findings:
    """A compact comparator is not pre-trained by default, and the paper's is."""
    without: dict[str, Any] = {} if lab.compact else {"pretrain_steps": 0}
    trials, paper = {"no pre-training": trial(lab, "comparator", **without)}, {}
    for (beta, share), figure in _TABLE_8.items():
        latents = int(share * (64 if lab.compact else 128))
        changed: dict[str, Any] = {"pretrain_steps": _PRETRAIN_STEPS} if lab.compact else {}
        changed |= {"beta": beta} if beta != 1 else {}
        changed |= {"latents": latents} if share < 1 else {}
        row = f"β = {beta}, {latents} latents"
        trials[row], paper[row] = trial(lab, "comparator", **changed), figure
    return _beyond_and_within(lab, "Accuracy by the encoder's pre-training, %", trials, paper)


def regimes(lab: Lab) -> Findings:
    chosen = lab.regimes(list(_TABLE_11), REGIMES)
    trials = {(m, regime): trial(lab, m, regime) for m in lab.models(_MODELS) for regime in chosen}
    cells = []
    for (model, regime), runs in lab.run(trials).items():
        is_ours = lab.compact and model == "comparator"  # the paper's is the dense design
        paper = None if is_ours else _TABLE_11.get(regime, {}).get(model)
        cells.append(Cell.of(model, regime, runs, "test_accuracy", paper))
    return Findings.of_accuracy("Test accuracy by regime, %", cells, chance=12.5)
