"""Generated PGM-like puzzles, as a source to train on."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from serving.formats.rules import PGM_BITS, PGM_RULES, pgm_meta_target
from training.data.pgm import PgmGenerator, Scene, draw
from training.data.pgm.generator import VERSION
from training.data.pgm.scene import ATTRIBUTE_BITS, attribute_labels
from training.data.source import Batch, puzzle_batch

#: Real PGM's sizes. They say what an epoch is; the generator itself has no end.
_SIZES = {"train": 1_200_000, "val": 20_000, "test": 200_000}


class GeneratedPgm:
    """A `PuzzleSource` that makes each puzzle when it is asked for.

    Validation puzzles take the 29 triples in turn, so that a few measure every category.
    """

    def __init__(self, generator: PgmGenerator) -> None:
        self._generator = generator
        self.categories = PGM_RULES
        self.label_bits = {"rules": len(PGM_BITS), "attributes": ATTRIBUTE_BITS}
        identity = {
            "name": "generated PGM-like puzzles",
            "regime": "neutral",
            "generator_version": VERSION,
            **asdict(generator),
        }
        fingerprint = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
        self.description = {**identity, "fingerprint": fingerprint}

    def size(self, split: str) -> int:
        return _SIZES[split]

    def scene(self, split: str, index: int) -> Scene:
        rule = PGM_RULES[index % len(PGM_RULES)] if split == "val" else None
        return self._generator.scene(split, index, rule)

    def take(self, split: str, indices: Sequence[int]) -> Batch:
        return _batch([self.scene(split, index) for index in indices])

    def draw(self, categories: Sequence[int], rng: np.random.Generator) -> Batch:
        indices = rng.integers(2**62, size=len(categories)).tolist()
        pairs = zip(indices, categories, strict=True)
        return _batch([self._generator.scene("train", i, PGM_RULES[c]) for i, c in pairs])


def _batch(scenes: Sequence[Scene]) -> Batch:
    shapes = np.stack([scene.shapes for scene in scenes])
    lines = np.stack([scene.lines for scene in scenes])
    rules = [{rule.name for rule in scene.rules} for scene in scenes]
    labels = {
        "answers": [scene.answer for scene in scenes],
        "rules": [pgm_meta_target(names) for names in rules],
        "attributes": attribute_labels(shapes, lines),
    }
    membership = [[name in names for name in PGM_RULES] for names in rules]
    return puzzle_batch(draw(shapes, lines), labels, membership)
