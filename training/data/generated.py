"""Generated puzzles, as a source to train on. Each family's own is in `families`.

Every batch takes one path. `take` or `draw` names its puzzles, which are new or of a `FixedSet`.
`Workers` make them, as pictures or as scenes. In the training step, `pixels` draws those scenes.
"""

import copy
import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, fields
from pathlib import PurePosixPath
from types import ModuleType
from typing import Any, Self

import numpy as np

from serving.common.errors import UserError
from serving.formats.puzzle import CONTEXT_PANELS, PANEL_SIDE, SPLITS
from serving.formats.rules import RAVEN_LAYOUTS
from training.data.lookups import Tensor, Tensors
from training.data.source import (
    INPUTS,
    UNBALANCED_VAL,
    Arrays,
    Batch,
    PuzzleRequest,
    fit_batch,
    in_colour,
    label_type,
)
from training.data.workers import Workers

#: What the label `layouts` of a RAVEN batch counts in, as do the logits of `resnet-drt`.
LAYOUT_NAMES = tuple(RAVEN_LAYOUTS.values())
#: Returns the rows of a fixed training set that are in each category.
Pools = Callable[[], list[np.ndarray]]


class GeneratedPuzzles(ABC):
    """A `PuzzleSource` that makes each puzzle when it is asked for.

    A new family sets `family`, `generator_type` and `categories`, and writes `make`. Workers
    rebuild it with `open`.

    Args:
        generator: What makes the scenes: a dataclass whose fields are JSON values.
        balanced: Whether validation puzzles take the categories in turn, so that a few
            measure them all.
        workers: How many other processes make the batches. It never changes a puzzle.
        by_slot: Whether attribute labels come as the slot models take them, and not as bits.

    Attributes:
        version: Part of the fingerprint. Raise it when any puzzle or picture changes.
        title: What its description calls it, if not after its family.
        recorded: The settings that the description has even at their defaults. The others are
            then left out, so that a new one changes no fingerprint.
        facts: More entries for the description, which are no part of the fingerprint.
        sizes: The real dataset's, if there is one. They say what an epoch is; a generator has
            no end.
        original: In what `fitted` returns, the source that makes the puzzles at their own size.
    """

    family: str
    generator_type: type
    categories: tuple[str, ...]
    version = 1
    title = ""
    recorded: tuple[str, ...] = ()
    facts: Mapping[str, Any] = {}
    sizes: Mapping[str, int] = {"train": 100_000, "val": 10_000, "test": 10_000}
    label_bits: Mapping[str, int] = {}
    original: "GeneratedPuzzles | None" = None

    _fit: tuple[int, bool] | None = None
    _pools: Pools | None = None
    _as_scenes = False

    def __init__(
        self, generator: Any, balanced: bool = False, workers: int = 0, by_slot: bool = False
    ) -> None:
        self.generator, self._balanced, self._by_slot = generator, balanced, by_slot
        self._workers = Workers(workers, type(self), {**asdict(generator), "by_slot": by_slot})
        name = self.title or f"generated {self.family} puzzles"
        described = {"name": name, "generator_version": self.version}
        for setting in fields(generator):
            value = getattr(generator, setting.name)
            if value != setting.default or setting.name in self.recorded:
                described[setting.name] = value
        text = json.dumps(described, sort_keys=True)
        fingerprint = hashlib.sha256(text.encode()).hexdigest()
        self.description = {**json.loads(text), "fingerprint": fingerprint, **self.facts}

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

    def fitted(self, side: int, colour: bool) -> Self:
        """Returns a copy whose panels have this side, and are RGB or grey."""
        source = copy.copy(self)
        source.original, source._fit = self, (side, colour)
        source.description = in_colour(self.description, colour)
        return source

    def for_training(self, pools: Pools | None, as_scenes: bool) -> Self:
        """Returns a copy whose training puzzles are a fixed set's, or whose batches are scenes."""
        source = copy.copy(self)
        source._pools, source._as_scenes = pools, as_scenes
        return source

    def size(self, split: str) -> int:
        return self.sizes[split]

    def take(self, split: str, indices: Sequence[int]) -> Batch:
        if self._pools and split == "train":
            return self._batch(self.fixed_requests(indices))
        turns = self.categories if self._balanced and split == "val" else (None,)
        split = "val" if split == UNBALANCED_VAL else split
        return self._batch([PuzzleRequest(split, int(i), turns[i % len(turns)]) for i in indices])

    def draw(self, categories: Sequence[int], rng: np.random.Generator) -> Batch:
        if self._pools:
            pools = self._pools()
            return self.take("train", [pools[c][rng.integers(len(pools[c]))] for c in categories])
        pairs = zip(rng.integers(2**62, size=len(categories)).tolist(), categories, strict=True)
        return self._batch([PuzzleRequest("train", i, self.categories[c]) for i, c in pairs])

    def fixed_requests(self, rows: Sequence[int]) -> list[PuzzleRequest]:
        """Names rows of a fixed set. The first take the categories in turn, so none is empty."""
        names = self.categories
        return [PuzzleRequest("train", int(i), names[i] if i < len(names) else None) for i in rows]

    def summarise(self, requests: Sequence[PuzzleRequest]) -> Arrays:
        """Returns what a fixed training set keeps of these puzzles: at least the `membership`."""
        return {"membership": np.asarray(self.make(requests)["membership"], bool)}

    def generator_settings(self) -> dict[str, Any]:
        """Returns the generator's settings, which name the cache of a fixed training set."""
        return asdict(self.generator)

    def share_out(self, count: int) -> dict[str, int]:
        """Divides puzzles among the splits as the real dataset does, leaving none empty."""
        total = sum(self.sizes.values())
        held = {s: max(count >= 3, count * self.sizes[s] // total) for s in SPLITS[1:]}
        return {"train": count - sum(held.values()), **{s: int(n) for s, n in held.items()}}

    @abstractmethod
    def make(self, requests: Sequence[PuzzleRequest]) -> Arrays:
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

    def _batch(self, requests: Sequence[PuzzleRequest]) -> Batch:
        made = self._workers.share(self.make, requests)
        if "panels" in made:
            made["context"], made["candidates"] = np.split(made.pop("panels"), [CONTEXT_PANELS], 1)
        membership = np.asarray(made.pop("membership"), bool)
        inputs = {name: made.pop(name) for name in INPUTS if name in made}
        labels = {name: np.asarray(values, label_type(name)) for name, values in made.items()}
        batch = Batch(inputs, labels, membership)
        return fit_batch(batch, *self._fit) if self._fit else batch

    def _generate(self, requests: Sequence[PuzzleRequest]) -> list[Any]:
        return [self.generator.scene(*request) for request in requests]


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

    @property
    def can_render(self) -> bool:
        """Whether the step can also resize the panels as the host does."""
        side, colour = self._fit or (self.side, False)
        return self.side % side == 0 and not colour

    def pixels(self, inputs: Tensors, labels: Tensors) -> Tensors:
        """Inside the step, turns scenes into the inputs and labels that a batch of pictures has."""
        from keras import ops  # workers never load Keras

        scenes = {name: ops.cast(values, "int32") for name, values in inputs.items()}
        panels, answers = self.render(scenes), ops.cast(labels["answers"], "int32")
        if self._fit:
            # Averages blocks of pixels, as `fit_panels` does when one side divides the other.
            side, factor = self._fit[0], self.side // self._fit[0]
            blocks = ops.reshape(ops.cast(panels, "float32"), (-1, 16, side, factor, side, factor))
            panels = ops.cast(ops.round(ops.mean(blocks, axis=(3, 5))), "uint8")
        labels = labels | self.attribute_labels(ops, scenes, answers)
        return {
            "context": panels[:, :CONTEXT_PANELS],
            "candidates": panels[:, CONTEXT_PANELS:],
            **{name: inputs[name] for name in INPUTS if name in inputs},
            **{name: ops.cast(values, label_type(name)) for name, values in labels.items()},
        }

    def scene_batch(self, arrays: Arrays) -> Batch:
        """Sorts what `summarise` made into inputs and labels, and copies nothing."""
        labels = dict(arrays)
        inputs = {name: labels.pop(name) for name in self.scene_inputs}
        membership = labels.pop("membership")
        return Batch(inputs, labels, membership)

    @abstractmethod
    def summarise(self, requests: Sequence[PuzzleRequest]) -> Arrays:
        """Returns the scenes, the `membership`, and the labels that scenes do not tell."""

    @abstractmethod
    def render(self, scenes: Tensors) -> Tensor:
        """Returns the `panels` of `make`, computed in `keras.ops` from int32 tensors."""

    def attribute_labels(self, xp: ModuleType, scenes: Tensors, answers: Tensor) -> Tensors:
        """Returns the labels that scenes tell, computed in `numpy` or in `keras.ops`."""
        return {}

    def _batch(self, requests: Sequence[PuzzleRequest]) -> Batch:
        if self._as_scenes:
            return self.scene_batch(self._workers.share(self.summarise, requests))
        return super()._batch(requests)


class SlottedPuzzles(ScenePuzzles):
    """A family of 3 x 3 matrices with 8 candidates, whose shapes stand in slots.

    Among its labels by slot, `objects` is `(16, slots, 3)`: the type, size and colour in each, or
    -1. `relations` is `(directions, attributes, relations)` and marks the rules that the pictures
    show. `breaks` is `(8, attributes)` and marks where each candidate departs from such a rule.

    Attributes:
        packing: The module with its `pack`, `attribute_labels` and `slot_labels`.
        rule_bits: The bits of the label `rules` that each rule sets.
    """

    packing: ModuleType
    rule_bits: Mapping[str, np.ndarray]

    def __init__(self, generator: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(generator, *args, **kwargs)
        self.categories = generator.rules_in("train")

    def make(self, requests: Sequence[PuzzleRequest]) -> Arrays:
        scenes = self._generate(requests)
        arrays = self._packed(scenes)
        packed = {name: arrays.pop(name) for name in self.scene_inputs}
        labels = self.attribute_labels(np, packed, arrays["answers"])
        return {"panels": self._draw(scenes), **arrays, **labels}

    def summarise(self, requests: Sequence[PuzzleRequest]) -> Arrays:
        return self._packed(self._generate(requests))

    def attribute_labels(self, xp: ModuleType, scenes: Tensors, answers: Tensor) -> Tensors:
        if self._by_slot:
            return self.packing.slot_labels(xp, scenes, answers)
        return {"attributes": self.packing.attribute_labels(xp, scenes)}

    @abstractmethod
    def _draw(self, scenes: Sequence[Any]) -> np.ndarray:
        """Returns the `panels`, drawn on the host."""

    def _packed(self, scenes: Sequence[Any]) -> Arrays:
        rules = [scene.rule_names for scene in scenes]
        has_rule = marked(rules, self.rule_bits)
        return {
            **self.packing.pack(scenes),
            "membership": marked(rules, self.categories),
            "answers": np.array([scene.answer for scene in scenes], np.int8),
            "rules": (has_rule @ np.array([*self.rule_bits.values()], bool)).astype(np.int8),
        }


def marked(puzzles: Sequence[set[str]], names: Collection[str]) -> np.ndarray:
    """Returns booleans `(puzzles, names)` that tell which of the names each puzzle has."""
    columns = {name: column for column, name in enumerate(names)}
    marks = np.zeros((len(puzzles), len(columns)), bool)
    for row, own in enumerate(puzzles):
        for name in own & columns.keys():
            marks[row, columns[name]] = True
    return marks
