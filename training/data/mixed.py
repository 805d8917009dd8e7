"""Rich drawn puzzles, RAVEN and PGM-like ones from one generator, at one size."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np

from serving.formats.puzzle import CONTEXT_PANELS
from serving.formats.rules import RAVEN_RULES
from training.data import pgm, raven
from training.data.dice import Dice
from training.data.drawn.rich import generator as rich
from training.data.drawn.rich.composing import MAKERS
from training.data.raven import packing

#: Part of every dataset's fingerprint. Raise it when any puzzle or picture changes.
VERSION = 1
SIDE = 80
#: Validation and test puzzles take these in turn. Training has no puzzle of the last three.
PARTS = ("drawn", "RAVEN", "PGM-like", *rich.NOVELTIES)
#: How many training puzzles in a hundred come from each of the first three.
_SHARES = (68, 30, 2)
#: What the drawn puzzles call the rules of the two other families.
_RULE_NAMES = {
    "constant": "constancy",
    "progression": "progression",
    "arithmetic": "arithmetic",
    "distribute_three": "distribution",
    "consistent_union": "distribution",
    **dict.fromkeys(("XOR", "OR", "AND"), "set operation"),
}
_LAYOUTS = [layout.name for layout in raven.layouts.LAYOUTS.values()]
#: Sampled uniformly, these categories give about the same shares.
CATEGORIES = (
    *MAKERS,
    *(f"RAVEN {name}" for name in (*RAVEN_RULES, *_LAYOUTS)),
    "PGM-like",
)
#: The label `attributes`: the mean type, size and colour, and the number, of each of a RAVEN
#: panel's two components, from 0 to 1. Other puzzles have -1.
LEVELS = 8
_NO_LEVELS = np.full((16, LEVELS), -1, np.float32)


class Picture(NamedTuple):
    """A puzzle that is drawn already. It has what labels are made from in a rich or wide scene."""

    context: np.ndarray
    candidates: np.ndarray
    answer: int
    rules: set[Any]
    categories: set[str]
    attributes: np.ndarray = _NO_LEVELS
    unknown: Collection[Any] = ()
    broken: Sequence[set[str]] = ()
    series: Sequence[Any] = ()

    def draw(self) -> tuple[np.ndarray, np.ndarray]:
        return self.context, self.candidates


@dataclass(frozen=True)
class MixedGenerator:
    """A seeded source of pictures. The seed, the split and the index determine one."""

    seed: int = 0

    def scene(self, split: str, index: int, rule: str | None = None) -> Picture:
        dice = Dice("mixed", self.seed, split, index)
        if rule is None:
            rule = PARTS[dice.weighted(_SHARES) if split == "train" else index % len(PARTS)]
        if rule.startswith("RAVEN"):
            return _raven(self.seed, split, index, rule.removeprefix("RAVEN").strip())
        if rule == "PGM-like":
            return _pgm(self.seed, split, index)
        scene = rich.RichGenerator(self.seed).scene(split, index, None if rule == "drawn" else rule)
        return Picture(*scene.draw(SIDE), scene.answer, set(scene.rules), scene.categories)


def _raven(seed: int, split: str, index: int, wanted: str) -> Picture:
    """Returns a puzzle with the `wanted` rule or layout, or any if that is empty."""
    if wanted in _LAYOUTS:
        index = index * len(_LAYOUTS) + _LAYOUTS.index(wanted)  # the layouts take turns
    rule = wanted if wanted in RAVEN_RULES else None
    scene = raven.RavenGenerator(seed=seed).scene(split, index, rule)
    rules = set()
    for name in scene.rule_names:
        relation = _RULE_NAMES[name.split()[-1]]
        rules.add(("set operation" if name == "position arithmetic" else relation, False))
    if ("distribution", False) in rules:
        rules.add(("distribution", True))  # RAVEN's three values come once in each column too
    categories = {f"RAVEN {name}" for name in (*scene.rule_names, scene.layout.name)}
    by_component = packing.attribute_labels(np, packing.pack([scene])).reshape(16, 2, -1)
    levels = by_component[:, :, -LEVELS // 2 :].reshape(16, LEVELS)
    panels = shrunk(raven.draw(scene.layout, scene.panels))
    return Picture(*panels, scene.answer, rules, categories, levels)


def _pgm(seed: int, split: str, index: int) -> Picture:
    scene = pgm.PgmGenerator(seed=seed).scene(split, index)
    rules = {(_RULE_NAMES[rule.relation], rule.columns) for rule in scene.rules}
    panels = shrunk(pgm.draw(scene.shapes, scene.lines))
    return Picture(*panels, scene.answer, rules, {"PGM-like"})


def shrunk(panels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Averages blocks of 2 x 2 pixels as `fit_panels` does, but faster."""
    strip = panels.reshape(-1, panels.shape[-1])
    small = cv2.resize(strip, (SIDE, len(panels) * SIDE), interpolation=cv2.INTER_AREA)
    small = small.reshape(-1, SIDE, SIDE)
    return small[:CONTEXT_PANELS], small[CONTEXT_PANELS:]
