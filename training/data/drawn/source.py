"""The drawn puzzles as a source to train on, and as files."""

from collections.abc import Collection, Sequence
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from serving.formats.puzzle import CONTEXT_PANELS, MATRIX_SHAPES
from serving.formats.rules import PLAIN_ATTRIBUTES, PLAIN_RELATIONS
from training.data.drawn.generator import (
    CATEGORIES,
    MOST_CANDIDATES,
    VERSION,
    DrawnGenerator,
    Scene,
)
from training.data.drawn.rich import generator as rich
from training.data.drawn.rules import RICH_RULES
from training.data.drawn.wide import generator as wide
from training.data.drawn.wide.naming import break_label, rule_label
from training.data.drawn.wide.values import value_label
from training.data.generated import GeneratedPuzzles
from training.data.source import Request
from training.data.workers import Arrays

#: The label `rules` has a bit for each of these.
DIRECTED_RULES = tuple((rule, by_columns) for by_columns in (False, True) for rule in RICH_RULES)
#: What a model's card needs to know of data with that label.
ANY_MATRIX_WITH_RULES = {"context_panels": sorted(MATRIX_SHAPES), "rule_names": list(RICH_RULES)}
#: Likewise for the label of `wide.naming`.
ANY_MATRIX_IN_PLAIN_WORDS = {
    "context_panels": sorted(MATRIX_SHAPES),
    "colour": True,
    "rule_attributes": list(PLAIN_ATTRIBUTES),
    "rule_names": list(PLAIN_RELATIONS),
}


def padded(puzzles: Sequence[tuple[np.ndarray, np.ndarray]]) -> Arrays:
    """Fills contexts and candidates up with white, as `panels`, and counts the real ones."""
    panel = puzzles[0][0].shape[1:]
    panels = np.full((len(puzzles), CONTEXT_PANELS + MOST_CANDIDATES, *panel), 255, np.uint8)
    for row, (context, candidates) in zip(panels, puzzles, strict=True):
        row[: len(context)] = context
        row[CONTEXT_PANELS:][: len(candidates)] = candidates
    return {
        "panels": panels,
        "context_count": np.array([len(context) for context, _ in puzzles], np.int32),
        "candidate_count": np.array([len(candidates) for _, candidates in puzzles], np.int32),
    }


def rule_bits(puzzles: Sequence[Collection[tuple[str, bool]]]) -> np.ndarray:
    """Turns each puzzle's rules, with their directions, into the label `rules`."""
    return np.array([[rule in own for rule in DIRECTED_RULES] for own in puzzles], np.int8)


class GeneratedDrawn(GeneratedPuzzles):
    family = "drawn"
    generator_type: type = DrawnGenerator

    def __init__(self, generator: DrawnGenerator, *args: Any, **kwargs: Any) -> None:
        super().__init__(generator, *args, **kwargs)
        self.sizes = {"train": 160_000, "val": 20_000, "test": 20_000}
        self.categories, self.label_bits = CATEGORIES, {}
        self._describe("generated drawn puzzles", VERSION, "seed")
        self.description["context_panels"] = sorted(MATRIX_SHAPES)

    def make(self, requests: Sequence[Request]) -> Arrays:
        return self._pictures([self.generator.scene(*request) for request in requests])

    def _pictures(self, scenes: Sequence[Any]) -> Arrays:
        membership = self._membership([scene.categories for scene in scenes])
        answers = np.array([scene.answer for scene in scenes], np.int32)
        panels = padded([scene.draw() for scene in scenes])
        return {**panels, "answers": answers, "membership": membership}

    def summarise(self, requests: Sequence[Request]) -> Arrays:
        categories = [self.generator.scene(*request).categories for request in requests]
        return {"membership": self._membership(categories)}

    def arrays(self, scene: Scene) -> Arrays:
        context, candidates = scene.draw()
        labels = {"target": np.array(scene.answer), "category": np.array(scene.first_rule)}
        return {"context": context, "candidates": candidates, **labels}

    def path(self, split: str, index: int) -> PurePosixPath:
        return PurePosixPath("drawn", f"drawn_{index}_{split}.npz")


class GeneratedRich(GeneratedDrawn):
    """The variant `rich`, whose puzzles are also labelled with their rules."""

    generator_type = rich.RichGenerator

    def __init__(self, generator: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(generator, *args, **kwargs)
        self.categories, self.label_bits = rich.CATEGORIES, {"rules": len(DIRECTED_RULES)}
        self._describe("generated drawn puzzles", rich.VERSION, "seed")
        self.description |= {"variant": "rich", **ANY_MATRIX_WITH_RULES}

    def _pictures(self, scenes: Sequence[Any]) -> Arrays:
        return {**super()._pictures(scenes), "rules": rule_bits([x.rules for x in scenes])}


class GeneratedWide(GeneratedDrawn):
    """The variant `wide`, in colour, whose rule labels name their attributes."""

    generator_type: type = wide.WideGenerator

    def __init__(self, generator: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(generator, *args, **kwargs)
        self.categories, self.label_bits = wide.CATEGORIES, {"rules": len(rule_label((), ()))}
        self._describe("generated drawn puzzles", wide.VERSION, "seed")
        self.description |= {"variant": "wide", **ANY_MATRIX_IN_PLAIN_WORDS}

    def _pictures(self, scenes: Sequence[Any]) -> Arrays:
        pictures = super()._pictures(scenes)
        counts = zip(scenes, pictures["context_count"], strict=True)
        return pictures | {
            "rules": np.stack([rule_label(scene.rules, scene.unknown) for scene in scenes]),
            "breaks": np.stack([break_label(scene.broken) for scene in scenes]),
            "values": np.stack([value_label(scene.series, count) for scene, count in counts]),
        }


def open_drawn(variant: str = "simple", **arguments: Any) -> GeneratedDrawn:
    return VARIANTS[variant].open(**arguments)


VARIANTS = {"simple": GeneratedDrawn, "rich": GeneratedRich, "wide": GeneratedWide}
