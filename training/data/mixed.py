"""Rich drawn puzzles, RAVEN and PGM-like ones in one source, at one size."""

from collections.abc import Iterator, Sequence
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
from training.data.drawn.source import ANY_MATRIX_WITH_RULES, DIRECTED_RULES, padded, rule_bits
from training.data.generated import ScenePuzzles
from training.data.source import Request
from training.data.workers import Arrays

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
_LEVELS = 8
_NO_LEVELS = np.full((16, _LEVELS), -1, np.float32)


class Picture(NamedTuple):
    """A drawn puzzle of any of the families. Its `rules` say whether each runs down columns."""

    context: np.ndarray
    candidates: np.ndarray
    answer: int
    rules: set[tuple[str, bool]]
    categories: set[str]
    levels: np.ndarray = _NO_LEVELS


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
    by_component = raven.scene.attribute_labels(scene.panels).reshape(16, 2, -1)
    levels = by_component[:, :, -_LEVELS // 2 :].reshape(16, _LEVELS)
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


class GeneratedMixed(ScenePuzzles):
    """These puzzles have no shorter description than their pixels, so those are their scenes."""

    family = "mixed"
    generator_type = MixedGenerator
    scene_inputs = ("panels", "context_count")
    side = SIDE
    usual_set = 100_000  # 10 GB

    def __init__(self, generator: MixedGenerator, *args: Any, **kwargs: Any) -> None:
        super().__init__(generator, *args, **kwargs)
        self.sizes = {"train": 400_000, "val": 30_000, "test": 30_000}
        self.categories = CATEGORIES
        self.label_bits = {"rules": len(DIRECTED_RULES), "attributes": _LEVELS}
        self._describe("generated drawn, RAVEN and PGM-like puzzles", VERSION, "seed")
        self.description |= ANY_MATRIX_WITH_RULES

    def make(self, requests: Sequence[Request]) -> Arrays:
        pictures = [self.generator.scene(*request) for request in requests]
        return {
            **padded([(x.context, x.candidates) for x in pictures]),
            "answers": np.array([x.answer for x in pictures], np.int8),
            "rules": rule_bits([x.rules for x in pictures]),
            "attributes": np.stack([x.levels for x in pictures]),
            "membership": self._membership([x.categories for x in pictures]),
        }

    def summarise(self, requests: Sequence[Request]) -> Arrays:
        return self.make(requests)

    def render(self, scenes: dict[str, Any], answers: Any) -> tuple[Any, dict[str, Any]]:
        from keras import ops  # workers never load Keras

        return ops.cast(scenes["panels"], "uint8"), {}

    def group_names(self, split: str, count: int) -> Iterator[dict[str, set[str]]]:
        for index in range(count):
            yield {"part": {PARTS[index % len(PARTS)]}}
