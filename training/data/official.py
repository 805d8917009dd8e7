"""Scenes as the arrays, names and files of the official datasets."""

import re
from pathlib import PurePosixPath

import numpy as np

from serving.formats.puzzle import PANEL_SIDE
from serving.formats.rules import PGM_BITS, RAVEN_BITS, pgm_meta_target, raven_meta_target
from training.data import pgm, raven
from training.data.raven.layouts import LAYOUTS
from training.data.raven.regimes import NEUTRAL, REGIMES

RAVEN_ROOTS = {"i-raven": "I-RAVEN", "raven": "RAVEN-10000", "raven-fair": "RAVEN-F"}
#: The last digits of the numbers in each split's file names.
_RAVEN_DIGITS = {"train": range(6), "val": range(6, 8), "test": range(8, 10)}
_STRUCTURE_BITS = (
    *("Singleton", "Left_Right", "Up_Down", "Out_In"),
    *("Left", "Right", "Up", "Down", "Out", "In", "Grid"),
    *("Center_Single", "Distribute_Four", "Distribute_Nine"),
    *(f"{side}_Center_Single" for side in ("Left", "Right", "Up", "Down", "Out", "In")),
    "In_Distribute_Four",
)


def pgm_arrays(scene: pgm.Scene) -> dict[str, np.ndarray]:
    """Returns PGM's five keys, with its types and its misleading shape."""
    triples = [rule.name for rule in scene.rules]
    encoded = np.zeros((4, len(PGM_BITS)), np.int64)
    encoded[: len(triples)] = [pgm_meta_target([triple]) for triple in triples]
    panels = pgm.draw(scene.shapes, scene.lines, scene.line_order)
    return {
        "image": panels.astype(np.int64).reshape(PANEL_SIDE, PANEL_SIDE, -1),
        "target": np.array(scene.answer, np.int64),
        "meta_target": encoded.max(axis=0),
        "relation_structure_encoded": encoded,
        "relation_structure": np.array([triple.split() for triple in triples], "S"),
    }


def raven_arrays(scene: raven.Scene) -> dict[str, np.ndarray]:
    """Returns RAVEN's seven keys. `predict`, there a symbolic solver's pick, is the answer."""
    rules = [rule.name for plan in scene.plans for rule in plan.rules]
    matrix = np.zeros((8, len(RAVEN_BITS)), np.uint8)
    matrix[: len(rules)] = [raven_meta_target([rule]) for rule in rules]
    parts = (node for c in scene.layout.components for node in (c.name, c.arrangement, "/", "/"))
    structure = ["Scene", scene.layout.structure, *parts, "/", "/"]
    return {
        "image": raven.draw(scene.layout, scene.panels),
        "target": np.array(scene.answer, np.int64),
        "predict": np.array(scene.answer, np.int64),
        "meta_matrix": matrix,
        "meta_target": matrix.max(axis=0),
        "structure": np.array(structure, "S"),
        "meta_structure": np.array([node in structure for node in _STRUCTURE_BITS], np.uint8),
    }


def pgm_path(regime: str, split: str, index: int) -> PurePosixPath:
    return PurePosixPath(regime, f"PGM_{regime}_{split}_{index}.npz")


def raven_path(variant: str, split: str, index: int, regime: str = NEUTRAL) -> PurePosixPath:
    """Numbers the files of each layout so that the last digit tells the split."""
    turn, layout = divmod(index, len(LAYOUTS))
    tens, place = divmod(turn, len(digits := _RAVEN_DIGITS[split]))
    name = f"RAVEN_{10 * tens + digits[place]}_{split}.npz"
    return PurePosixPath(_raven_root(variant, regime), list(LAYOUTS)[layout], name)


def raven_regime(path: str) -> str | None:
    """Returns the regime that a file's path names, as `I-RAVEN-attributeless-size/LAYOUT/` does."""
    # In an archive, a colon comes before the first folder.
    parts = re.split(r"[/\\:]", path)
    return _REGIME_OF_ROOT.get(parts[-3]) if len(parts) >= 3 else None


def _raven_root(variant: str, regime: str) -> str:
    return RAVEN_ROOTS[variant] if regime == NEUTRAL else f"{RAVEN_ROOTS[variant]}-{regime}"


_REGIME_OF_ROOT = {
    _raven_root(variant, regime): regime for variant in RAVEN_ROOTS for regime in REGIMES
}
