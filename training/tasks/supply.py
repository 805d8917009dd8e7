"""The one path from a source's puzzles to a batch of pixels, on the host and in the step."""

from collections.abc import Sequence

import numpy as np
from keras import ops

from training.data.fixed_set import FixedSet, generator_in, scenes_in
from training.data.lookups import Tensors
from training.data.source import (
    INPUTS,
    UNBALANCED_VAL,
    Batch,
    FittedPuzzles,
    PuzzleSource,
    Request,
    label_type,
)
from training.tasks.task import Feeding

#: In a batch of scenes, every context is of a 3 x 3 matrix, or is padded to that.
_CONTEXT = 8


class Supply:
    """Makes a source's batches as `feeding` says: of pictures or scenes, new or from a fixed set.

    With `cached`, that set is kept on disk.
    """

    def __init__(self, source: PuzzleSource, feeding: Feeding, cached: bool) -> None:
        self._source, self._generator, self.feeding = source, generator_in(source), feeding
        self._scenes = scenes_in(source) if feeding.on_device else None
        self.fixed = None
        if self._generator and feeding.train_size:
            self.fixed = FixedSet(self._generator, feeding.train_size, cached)

    def resident_set(self) -> Batch | None:
        if self._scenes and self.fixed:
            return self._scenes.scene_batch(self.fixed.arrays())
        return None

    def draw(self, categories: Sequence[int], rng: np.random.Generator) -> Batch:
        if self._generator is None:
            return self._source.draw(categories, rng)
        sample = self.fixed.sample if self.fixed else self._generator.fresh_requests
        return self._batch(sample(categories, rng))

    def take(self, split: str, indices: Sequence[int]) -> Batch:
        if self._generator is None:
            return self._source.take("val" if split == UNBALANCED_VAL else split, indices)
        if self.fixed and split == "train":
            return self._batch(self.fixed.requests(indices))
        return self._batch(self._generator.requests(split, indices))

    def pixels(self, inputs: Tensors, labels: Tensors) -> Tensors:
        """Inside the step, returns the inputs and the labels that a batch of pictures has."""
        if self._scenes is None:
            return inputs | labels
        scenes = {name: ops.cast(values, "int32") for name, values in inputs.items()}
        panels, answers = self._scenes.render(scenes), ops.cast(labels["answers"], "int32")
        if isinstance(self._source, FittedPuzzles):
            # Averages blocks of pixels, as `fit_panels` does when one side divides the other.
            side, factor = self._source.side, self._scenes.side // self._source.side
            blocks = ops.reshape(ops.cast(panels, "float32"), (-1, 16, side, factor, side, factor))
            panels = ops.cast(ops.round(ops.mean(blocks, axis=(3, 5))), "uint8")
        labels = labels | self._scenes.attribute_labels(ops, scenes, answers)
        return {
            "context": panels[:, :_CONTEXT],
            "candidates": panels[:, _CONTEXT:],
            **{name: inputs[name] for name in INPUTS if name in inputs},
            **{name: ops.cast(values, label_type(name)) for name, values in labels.items()},
        }

    def _batch(self, requests: Sequence[Request]) -> Batch:
        if self._scenes:
            return self._scenes.scenes(requests)
        assert self._generator is not None
        batch = self._generator.pictures(requests)
        return self._source.fitted(batch) if isinstance(self._source, FittedPuzzles) else batch
