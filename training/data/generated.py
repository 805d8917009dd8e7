"""Generated puzzles, as a source to train on."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, fields
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from serving.common.errors import UserError
from serving.formats.puzzle import PANEL_SIDE, SPLITS
from serving.formats.rules import (
    PGM_BITS,
    RAVEN_BITS,
    RAVEN_LAYOUTS,
    RAVEN_RULES,
    pgm_meta_target,
    raven_meta_target,
)
from training.data import official, pgm, raven, slot_labels
from training.data.source import Batch, puzzle_batch
from training.data.workers import Arrays, Workers

#: What the label `layouts` of a RAVEN batch counts in, as do the logits of `resnet-drt`.
LAYOUT_NAMES = tuple(RAVEN_LAYOUTS.values())


class Request(NamedTuple):
    """The arguments of a generator's `scene`."""

    split: str
    number: int
    rule: str | None = None


class GeneratedPuzzles(ABC):
    """A `PuzzleSource` that makes each puzzle when it is asked for.

    Args:
        generator: What makes the scenes.
        balanced: Whether validation puzzles take the categories in turn, so that a few
            measure them all.
        workers: How many other processes make the batches. It never changes a puzzle.
        by_slot: Whether attribute labels come as `slot_labels` makes them, and not as bits.

    Attributes:
        sizes: The real dataset's. They say what an epoch is; a generator has no end.
    """

    family: str
    sizes: dict[str, int]
    categories: tuple[str, ...]
    label_bits: dict[str, int]
    description: dict[str, Any]

    def __init__(
        self, generator: Any, balanced: bool = False, workers: int = 0, by_slot: bool = False
    ) -> None:
        self.generator, self._balanced, self._by_slot = generator, balanced, by_slot
        recipe = {"family": self.family, "by_slot": by_slot, **asdict(generator)}
        self._make = Workers(workers, recipe, self.make).make if workers else self.make

    def size(self, split: str) -> int:
        return self.sizes[split]

    def take(self, split: str, indices: Sequence[int]) -> Batch:
        turns = self.categories if self._balanced and split == "val" else (None,)
        return self._batch([Request(split, int(i), turns[i % len(turns)]) for i in indices])

    def draw(self, categories: Sequence[int], rng: np.random.Generator) -> Batch:
        pairs = zip(rng.integers(2**62, size=len(categories)).tolist(), categories, strict=True)
        return self._batch([Request("train", i, self.categories[c]) for i, c in pairs])

    def share_out(self, count: int) -> dict[str, int]:
        """Divides puzzles among the splits as the real dataset does, leaving none empty."""
        total = sum(self.sizes.values())
        held = {s: max(count >= 3, count * self.sizes[s] // total) for s in SPLITS[1:]}
        return {"train": count - sum(held.values()), **{s: int(n) for s, n in held.items()}}

    @abstractmethod
    def make(self, requests: Sequence[Request]) -> Arrays:
        """Returns the `panels`, the `membership` and each label, in this process."""

    @abstractmethod
    def arrays(self, scene: Any) -> Arrays:
        """Returns what an official npz file of this scene holds."""

    @abstractmethod
    def path(self, split: str, index: int) -> PurePosixPath:
        """Returns a puzzle's place in the official layout."""

    def _batch(self, requests: Sequence[Request]) -> Batch:
        made = self._make(requests)
        panels, membership = made.pop("panels"), made.pop("membership")
        batch = puzzle_batch(panels, made, membership)
        if "layouts" in made:
            batch.labels["layouts"] = made["layouts"].astype(np.int32)
        return batch

    def _describe(self, name: str, version: int, *always: str) -> None:
        """Leaves out settings at their defaults, so that a new one changes no fingerprint."""
        settings = {
            setting.name: value
            for setting in fields(self.generator)
            if (value := getattr(self.generator, setting.name)) != setting.default
            or setting.name in always
        }
        text = json.dumps({"name": name, "generator_version": version, **settings}, sort_keys=True)
        fingerprint = hashlib.sha256(text.encode()).hexdigest()
        self.description = {**json.loads(text), "fingerprint": fingerprint}

    def _membership(self, rules: Sequence[set[str]]) -> np.ndarray:
        return np.array([[name in names for name in self.categories] for names in rules])


class GeneratedPgm(GeneratedPuzzles):
    family = "pgm"

    def __init__(self, generator: pgm.PgmGenerator, *args: Any, **kwargs: Any) -> None:
        super().__init__(generator, *args, **kwargs)
        self.sizes = {"train": 1_200_000, "val": 20_000, "test": 200_000}
        self.categories = generator.rules_in("train")
        self.label_bits = {"rules": len(PGM_BITS), "attributes": pgm.scene.ATTRIBUTE_BITS}
        self._describe("generated PGM-like puzzles", pgm.generator.VERSION, "seed", "regime")

    def make(self, requests: Sequence[Request]) -> Arrays:
        scenes = [self.generator.scene(*request) for request in requests]
        shapes = np.stack([scene.shapes for scene in scenes])
        lines = np.stack([scene.lines for scene in scenes])
        rules = [{rule.name for rule in scene.rules} for scene in scenes]
        if self._by_slot:
            attributes = slot_labels.pgm_labels(scenes)
        else:
            attributes = {"attributes": pgm.scene.attribute_labels(shapes, lines)}
        return {
            "panels": pgm.draw(shapes, lines, [[scene.line_order] for scene in scenes]),
            "membership": self._membership(rules),
            "answers": np.array([scene.answer for scene in scenes]),
            "rules": np.array([pgm_meta_target(names) for names in rules]),
            **attributes,
        }

    def arrays(self, scene: pgm.Scene) -> Arrays:
        return official.pgm_arrays(scene)

    def path(self, split: str, index: int) -> PurePosixPath:
        return official.pgm_path(self.generator.regime, split, index)


class GeneratedRaven(GeneratedPuzzles):
    family = "raven"

    def __init__(self, generator: raven.RavenGenerator, *args: Any, **kwargs: Any) -> None:
        super().__init__(generator, *args, **kwargs)
        self.sizes = {"train": 42_000, "val": 14_000, "test": 14_000}
        self.categories = RAVEN_RULES
        self.label_bits = {"rules": len(RAVEN_BITS), "attributes": raven.scene.ATTRIBUTE_BITS}
        self._describe("generated RAVEN puzzles", raven.generator.VERSION, "seed", "variant")

    def make(self, requests: Sequence[Request]) -> Arrays:
        scenes = [self.generator.scene(*request) for request in requests]
        panels = np.empty((len(scenes), 16, PANEL_SIDE, PANEL_SIDE), np.uint8)
        for scene, out in zip(scenes, panels, strict=True):
            raven.draw(scene.layout, scene.panels, out)
        rules = [scene.rule_names for scene in scenes]
        if self._by_slot:
            attributes = slot_labels.raven_labels(scenes)
        else:
            bits = raven.scene.attribute_labels([x for scene in scenes for x in scene.panels])
            attributes = {"attributes": bits.reshape(len(scenes), 16, -1)}
        return {
            "panels": panels,
            "membership": self._membership(rules),
            "answers": np.array([scene.answer for scene in scenes]),
            "rules": np.array([raven_meta_target(names) for names in rules]),
            "layouts": np.array([LAYOUT_NAMES.index(scene.layout.name) for scene in scenes]),
            **attributes,
        }

    def arrays(self, scene: raven.Scene) -> Arrays:
        return official.raven_arrays(scene)

    def path(self, split: str, index: int) -> PurePosixPath:
        return official.raven_path(self.generator.variant, split, index)


def open_generated(
    family: str, *, balanced: bool = False, workers: int = 0, by_slot: bool = False, **settings: Any
) -> GeneratedPuzzles:
    """Returns a family's generator as a source. `settings` are the generator's attributes."""
    kind = {"pgm": pgm.PgmGenerator, "raven": raven.RavenGenerator}[family]
    known = [setting.name for setting in fields(kind)]
    if unknown := set(settings).difference(known):
        raise UserError(
            f"the {family.upper()} generator has no setting {min(unknown)}, "
            f"only {', '.join(known)}; leave it out"
        )
    source = GeneratedPgm if family == "pgm" else GeneratedRaven
    return source(kind(**settings), balanced, workers, by_slot)
