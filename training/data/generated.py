"""Generated puzzles, as a source to train on."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, fields
from pathlib import PurePosixPath
from typing import Any, Self

import numpy as np

from serving.common.errors import UserError
from serving.formats.puzzle import PANEL_SIDE, SPLITS
from serving.formats.rules import (
    PGM_BITS,
    RAVEN_BITS,
    RAVEN_LAYOUTS,
    pgm_meta_target,
    raven_meta_target,
)
from training.data import official, pgm, raven, slot_labels
from training.data.pgm.packing import pack as pack_pgm
from training.data.raven.packing import pack as pack_raven
from training.data.source import INPUTS, Batch, Request, typed_labels
from training.data.workers import Arrays, Recipe, Workers

#: What the label `layouts` of a RAVEN batch counts in, as do the logits of `resnet-drt`.
LAYOUT_NAMES = tuple(RAVEN_LAYOUTS.values())


class GeneratedPuzzles(ABC):
    """A `PuzzleSource` that makes each puzzle when it is asked for.

    A new family sets `family`, `generator_type` and `categories`, and writes `make`. Workers
    rebuild it as `type(source)(generator, by_slot=by_slot)`.

    Args:
        generator: What makes the scenes: a dataclass whose fields are JSON values.
        balanced: Whether validation puzzles take the categories in turn, so that a few
            measure them all.
        workers: How many other processes make the batches. It never changes a puzzle.
        by_slot: Whether attribute labels come as `slot_labels` makes them, and not as bits.

    Attributes:
        version: Part of the fingerprint. Raise it when any puzzle or picture changes.
        sizes: The real dataset's, if there is one. They say what an epoch is; a generator has
            no end.
    """

    family: str
    generator_type: type
    version = 1
    sizes: dict[str, int] = {"train": 100_000, "val": 10_000, "test": 10_000}  # noqa: RUF012
    categories: tuple[str, ...]
    label_bits: dict[str, int] = {}  # noqa: RUF012
    description: dict[str, Any]

    def __init__(
        self, generator: Any, balanced: bool = False, workers: int = 0, by_slot: bool = False
    ) -> None:
        self.generator, self._balanced, self._by_slot = generator, balanced, by_slot
        self._workers = Workers(workers, self.recipe())
        self._describe(f"generated {self.family} puzzles", self.version)

    @classmethod
    def open(
        cls, *, balanced: bool = False, workers: int = 0, by_slot: bool = False, **settings: Any
    ) -> Self:
        """Returns the source of `generator_type(**settings)`. It can be a family's `generate`."""
        known = [setting.name for setting in fields(cls.generator_type)]
        if unknown := set(settings).difference(known):
            raise UserError(
                f"the {cls.family.upper()} generator has no setting {min(unknown)}, "
                f"only {', '.join(known)}; leave it out"
            )
        return cls(cls.generator_type(**settings), balanced, workers, by_slot)

    def size(self, split: str) -> int:
        return self.sizes[split]

    def take(self, split: str, indices: Sequence[int]) -> Batch:
        return self.pictures(self.requests(split, indices))

    def draw(self, categories: Sequence[int], rng: np.random.Generator) -> Batch:
        return self.pictures(self.fresh_requests(categories, rng))

    def requests(self, split: str, indices: Sequence[int]) -> list[Request]:
        """Names the puzzles that `take` returns."""
        turns = self.categories if self._balanced and split == "val" else (None,)
        return [Request(split, int(i), turns[i % len(turns)]) for i in indices]

    def fresh_requests(self, categories: Sequence[int], rng: np.random.Generator) -> list[Request]:
        """Names the puzzles that `draw` returns."""
        pairs = zip(rng.integers(2**62, size=len(categories)).tolist(), categories, strict=True)
        return [Request("train", i, self.categories[c]) for i, c in pairs]

    def pictures(self, requests: Sequence[Request]) -> Batch:
        """Returns these puzzles, drawn on the host."""
        made = self._workers.share(self.make, requests)
        if "panels" in made:
            made["context"], made["candidates"] = np.split(made.pop("panels"), [8], axis=1)
        membership = np.asarray(made.pop("membership"), bool)
        inputs = {name: made.pop(name) for name in INPUTS if name in made}
        return Batch(inputs, typed_labels(made), membership)

    def summarise(self, requests: Sequence[Request]) -> Arrays:
        """Returns what a fixed training set keeps of these puzzles: at least the `membership`."""
        return {"membership": np.asarray(self.make(requests)["membership"], bool)}

    def recipe(self) -> Recipe:
        """Returns everything that another process needs to make the same puzzles."""
        source, generator = (
            f"{kind.__module__}:{kind.__qualname__}" for kind in (type(self), type(self.generator))
        )
        return Recipe(source, generator, asdict(self.generator), self._by_slot)

    def share_out(self, count: int) -> dict[str, int]:
        """Divides puzzles among the splits as the real dataset does, leaving none empty."""
        total = sum(self.sizes.values())
        held = {s: max(count >= 3, count * self.sizes[s] // total) for s in SPLITS[1:]}
        return {"train": count - sum(held.values()), **{s: int(n) for s, n in held.items()}}

    @abstractmethod
    def make(self, requests: Sequence[Request]) -> Arrays:
        """Makes puzzles in this process, as arrays whose rows always have the same shapes.

        Returns:
            The model's inputs, the `membership`, the `answers` and each other label. For 3 x 3
            matrices, `panels` may stand for `context` followed by `candidates`.
        """

    def arrays(self, scene: Any) -> Arrays:
        """Returns what an npz file of this scene holds. Only writing files needs it."""
        raise NotImplementedError(f"{type(self).__name__} cannot be written as files")

    def path(self, split: str, index: int) -> PurePosixPath:
        """Returns where a puzzle's file goes."""
        return PurePosixPath(self.family, f"{self.family}_{split}_{index}.npz")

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
        columns = {name: column for column, name in enumerate(self.categories)}
        membership = np.zeros((len(rules), len(columns)), bool)
        for row, names in enumerate(rules):
            for name in names:
                if name in columns:
                    membership[row, columns[name]] = True
        return membership


class ScenePuzzles(GeneratedPuzzles):
    """A family whose puzzles can also reach the device as scenes, and be drawn there.

    Attributes:
        scene_inputs: The arrays of `summarise` that `render` draws from. The rest are labels.
        side: The pixels along each side of a panel.
        usual_set: The largest fixed set that a GPU gets unasked. Real PGM trains on so many.
    """

    scene_inputs: tuple[str, ...]
    side = PANEL_SIDE
    usual_set = 1_200_000

    def scenes(self, requests: Sequence[Request]) -> Batch:
        """Returns these puzzles as small integer arrays."""
        return self.scene_batch(self._workers.share(self.summarise, requests))

    def scene_batch(self, arrays: Arrays) -> Batch:
        """Sorts what `summarise` made into inputs and labels, and copies nothing."""
        labels = dict(arrays)
        inputs = {name: labels.pop(name) for name in self.scene_inputs}
        membership = labels.pop("membership")
        return Batch(inputs, labels, membership)

    @abstractmethod
    def summarise(self, requests: Sequence[Request]) -> Arrays:
        """Returns the scenes, the `membership`, and the labels that scenes do not tell."""

    @abstractmethod
    def render(self, scenes: dict[str, Any], answers: Any) -> tuple[Any, dict[str, Any]]:
        """Returns the `panels` and the attribute labels of `make`, computed in `keras.ops`.

        Both arguments hold int32 tensors.
        """


class GeneratedPgm(ScenePuzzles):
    scene_inputs = ("shapes", "lines", "line_order", "ruled")
    family = "pgm"
    generator_type = pgm.PgmGenerator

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
        if self._by_slot:
            attributes = slot_labels.pgm_labels(scenes)
        else:
            attributes = {"attributes": pgm.scene.attribute_labels(shapes, lines)}
        panels = pgm.draw(shapes, lines, [[scene.line_order] for scene in scenes])
        return {"panels": panels, **self._labels(scenes), **attributes}

    def summarise(self, requests: Sequence[Request]) -> Arrays:
        scenes = [self.generator.scene(*request) for request in requests]
        return {**pack_pgm(scenes), **self._labels(scenes)}

    def render(self, scenes: dict[str, Any], answers: Any) -> tuple[Any, dict[str, Any]]:
        from training.data.pgm import device  # workers never load Keras

        if self._by_slot:
            return device.draw(scenes), device.slot_labels(scenes, answers)
        return device.draw(scenes), device.attribute_labels(scenes)

    def arrays(self, scene: pgm.Scene) -> Arrays:
        return official.pgm_arrays(scene)

    def path(self, split: str, index: int) -> PurePosixPath:
        return official.pgm_path(self.generator.regime, split, index)

    def group_names(self, split: str, count: int) -> Iterator[dict[str, set[str]]]:
        """Yields the rules of each puzzle, those that training lacks included."""
        for index in range(count):
            yield {"rule": {rule.name for rule in self.generator.scene(split, index).rules}}

    def _labels(self, scenes: Sequence[pgm.Scene]) -> Arrays:
        rules = [{rule.name for rule in scene.rules} for scene in scenes]
        return {
            "membership": self._membership(rules),
            "answers": np.array([scene.answer for scene in scenes], np.int8),
            "rules": _rule_bits(pgm_meta_target, rules),
        }


class GeneratedRaven(ScenePuzzles):
    scene_inputs = ("entities", "layout", "ruled")
    family = "raven"
    generator_type = raven.RavenGenerator

    def __init__(self, generator: raven.RavenGenerator, *args: Any, **kwargs: Any) -> None:
        super().__init__(generator, *args, **kwargs)
        self.sizes = {"train": 42_000, "val": 14_000, "test": 14_000}
        self.categories = generator.rules_in("train")
        self.label_bits = {"rules": len(RAVEN_BITS), "attributes": raven.scene.ATTRIBUTE_BITS}
        self._describe("generated RAVEN puzzles", raven.generator.VERSION, "seed", "variant")

    def make(self, requests: Sequence[Request]) -> Arrays:
        scenes = [self.generator.scene(*request) for request in requests]
        panels = np.empty((len(scenes), 16, PANEL_SIDE, PANEL_SIDE), np.uint8)
        for scene, out in zip(scenes, panels, strict=True):
            raven.draw(scene.layout, scene.panels, out)
        if self._by_slot:
            attributes = slot_labels.raven_labels(scenes)
        else:
            bits = raven.scene.attribute_labels([x for scene in scenes for x in scene.panels])
            attributes = {"attributes": bits.reshape(len(scenes), 16, -1)}
        return {"panels": panels, **self._labels(scenes), **attributes}

    def summarise(self, requests: Sequence[Request]) -> Arrays:
        scenes = [self.generator.scene(*request) for request in requests]
        return {**pack_raven(scenes), **self._labels(scenes)}

    def render(self, scenes: dict[str, Any], answers: Any) -> tuple[Any, dict[str, Any]]:
        from training.data.raven import device_drawing, device_labels  # workers never load Keras

        if self._by_slot:
            return device_drawing.draw(scenes), device_labels.slot_labels(scenes, answers)
        return device_drawing.draw(scenes), device_labels.attribute_labels(scenes)

    def arrays(self, scene: raven.Scene) -> Arrays:
        return official.raven_arrays(scene)

    def path(self, split: str, index: int) -> PurePosixPath:
        return official.raven_path(self.generator.variant, split, index, self.generator.regime)

    def group_names(self, split: str, count: int) -> Iterator[dict[str, set[str]]]:
        """Yields the rules of each puzzle, those that training lacks included, and its layout."""
        for index in range(count):
            scene = self.generator.scene(split, index)
            yield {"rule": scene.rule_names, "layout": {scene.layout.name}}

    def recipe(self) -> Recipe:
        """Leaves out the neutral regime, so that its cached training sets keep their folders."""
        recipe = super().recipe()
        if self.generator.regime == raven.regimes.NEUTRAL:
            del recipe.settings["regime"]
        return recipe

    def _labels(self, scenes: Sequence[raven.Scene]) -> Arrays:
        rules = [scene.rule_names for scene in scenes]
        return {
            "membership": self._membership(rules),
            "answers": np.array([scene.answer for scene in scenes], np.int8),
            "rules": _rule_bits(raven_meta_target, rules),
            "layouts": np.array([LAYOUT_NAMES.index(x.layout.name) for x in scenes], np.int8),
        }


def _rule_bits(encode: Callable[[Iterable[str]], np.ndarray], rules: Sequence[set[str]]) -> Any:
    """Returns `encode` of each puzzle's rules as int8, and encodes each rule only once."""
    names = list(set().union(*rules))
    has_rule = np.array([[name in own for name in names] for own in rules])
    return (has_rule @ np.array([encode([name]) for name in names], bool)).astype(np.int8)


def open_generated(family: str, **arguments: Any) -> GeneratedPuzzles:
    """Returns `open(**arguments)` of the source in this module that has this `family`."""
    sources = {source.family: source for source in (GeneratedPgm, GeneratedRaven)}
    return sources[family].open(**arguments)
