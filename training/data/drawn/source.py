"""The drawn puzzles as a source to train on, and as files."""

from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from serving.formats.puzzle import CONTEXT_PANELS, MATRIX_SHAPES
from training.data.drawn.generator import (
    CATEGORIES,
    MOST_CANDIDATES,
    VERSION,
    DrawnGenerator,
    Scene,
)
from training.data.drawn.pen import SIDE
from training.data.generated import GeneratedPuzzles
from training.data.source import Request
from training.data.workers import Arrays


class GeneratedDrawn(GeneratedPuzzles):
    family = "drawn"
    generator_type = DrawnGenerator

    def __init__(self, generator: DrawnGenerator, *args: Any, **kwargs: Any) -> None:
        super().__init__(generator, *args, **kwargs)
        self.sizes = {"train": 160_000, "val": 20_000, "test": 20_000}
        self.categories, self.label_bits = CATEGORIES, {}
        self._describe("generated drawn puzzles", VERSION, "seed")
        self.description["context_panels"] = sorted(MATRIX_SHAPES)

    def make(self, requests: Sequence[Request]) -> Arrays:
        scenes = [self.generator.scene(*request) for request in requests]
        context = np.full((len(scenes), CONTEXT_PANELS, SIDE, SIDE), 255, np.uint8)
        candidates = np.full((len(scenes), MOST_CANDIDATES, SIDE, SIDE), 255, np.uint8)
        for row, scene in enumerate(scenes):
            given, offered = scene.draw()
            context[row, : len(given)], candidates[row, : len(offered)] = given, offered
        return {
            "context": context,
            "candidates": candidates,
            "context_count": np.array([len(scene.context) for scene in scenes], np.int32),
            "candidate_count": np.array([len(scene.candidates) for scene in scenes], np.int32),
            "answers": np.array([scene.answer for scene in scenes], np.int32),
            "membership": self._membership([scene.categories for scene in scenes]),
        }

    def summarise(self, requests: Sequence[Request]) -> Arrays:
        categories = [self.generator.scene(*request).categories for request in requests]
        return {"membership": self._membership(categories)}

    def arrays(self, scene: Scene) -> Arrays:
        context, candidates = scene.draw()
        first_rule = next(iter(scene.plans.values())).rule
        labels = {"target": np.array(scene.answer), "category": np.array(first_rule)}
        return {"context": context, "candidates": candidates, **labels}

    def path(self, split: str, index: int) -> PurePosixPath:
        return PurePosixPath("drawn", f"drawn_{index}_{split}.npz")
