"""Where a puzzle task gets its examples: as pictures or scenes, always new or from a fixed set."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from keras import ops

from training.data.fitted import FittedPuzzles
from training.data.fixed_set import FixedSet, check_feeding, generator_in, scenes_in
from training.data.generated import ScenePuzzles
from training.data.source import UNBALANCED_VAL, Batch, PuzzleSource, Request, label_type
from training.tasks.task import Feeding, Tensors


class Supply:
    """A source as the settings `train_size` and `drawing` shape it.

    Batches hold pictures until `choose` decides otherwise.
    """

    def __init__(self, source: PuzzleSource, train_size: int | None, drawing: str) -> None:
        check_feeding(source, train_size, drawing)
        self._source, self._asked_size, self._drawing = source, train_size, drawing
        self._generated = generator_in(source)
        #: The source, once it is settled that the device draws its scenes.
        self._scenes: ScenePuzzles | None = None
        self._fixed: FixedSet | None = None
        self._fix(train_size or 0)

    @property
    def train_size(self) -> int:
        """The size of the fixed set, or 0 if there is none."""
        return self._fixed.size if self._fixed else 0

    def choose(
        self, gpu: bool, xla: bool, examples: int | None, earlier_size: int | None
    ) -> Feeding | None:
        """Does what `Task.choose_feeding` describes."""
        if self._generated is None:
            return None
        # Without XLA, a CPU spends tens of times as long on the drawing as NumPy does, and a GPU
        # hands it back to the CPU: it has no kernels for much of the integer arithmetic.
        wanted = xla if self._drawing == "auto" else self._drawing == "device"
        self._scenes = scenes_in(self._source) if wanted else None
        if earlier_size == 0 or (earlier_size and self._asked_size is not None):
            self._fix(earlier_size)
        elif self._asked_size is None:
            self._fix(max(self._usual_size(gpu, examples), earlier_size or 0))
        if self._fixed and not self._scenes:
            self._fixed.find_pools()  # here a signal can stop it, unlike in a thread that draws
        return Feeding(self._scenes is not None, self.train_size)

    def resident_set(self) -> Batch | None:
        if self._scenes and self._fixed:
            return self._scenes.scene_batch(self._fixed.arrays())
        return None

    def draw(self, categories: Sequence[int], rng: np.random.Generator) -> Batch:
        if self._fixed:
            return self._batch(self._fixed.sample(categories, rng))
        if self._scenes:
            return self._batch(self._scenes.fresh_requests(categories, rng))
        return self._source.draw(categories, rng)

    def take(self, split: str, indices: Sequence[int]) -> Batch:
        if split == UNBALANCED_VAL:
            if self._generated:
                return self._batch([Request("val", int(index)) for index in indices])
            return self._source.take("val", indices)
        if self._fixed and split == "train":
            return self._batch(self._fixed.requests(indices))
        if self._scenes:
            return self._batch(self._scenes.requests(split, indices))
        return self._source.take(split, indices)

    def render(self, scenes: Tensors, labels: Tensors) -> tuple[Any, Tensors]:
        """Returns the panels of a batch of scenes, and all the labels that the host would give."""
        generator = scenes_in(self._source)
        assert generator
        scenes = {name: ops.cast(values, "int32") for name, values in scenes.items()}
        panels, attributes = generator.render(scenes, ops.cast(labels["answers"], "int32"))
        if isinstance(self._source, FittedPuzzles):
            panels = _shrunk(panels, self._source.side)
        labels = {**labels, **attributes}
        return panels, {name: ops.cast(values, label_type(name)) for name, values in labels.items()}

    def _usual_size(self, gpu: bool, examples: int | None) -> int:
        """A fixed set relieves the host only if it stays on a GPU.

        One that was chosen for a short run grows when the run is lengthened, or it would be
        learned by heart.
        """
        if not (gpu and self._scenes):
            return 0
        most = self._scenes.usual_set
        return max(min(most, examples or most), len(self._source.categories))

    def _fix(self, size: int) -> None:
        if size != self.train_size:
            assert self._generated is not None
            asked = bool(self._asked_size)
            self._fixed = FixedSet(self._generated, size, cached=asked) if size else None

    def _batch(self, requests: Sequence[Request]) -> Batch:
        if self._scenes:
            return self._scenes.scenes(requests)
        assert self._generated is not None
        batch = self._generated.pictures(requests)
        return self._source.fitted(batch) if isinstance(self._source, FittedPuzzles) else batch


def _shrunk(panels: Any, side: int) -> Any:
    """Averages blocks of pixels, as `fit_panels` does when one side divides the other."""
    count, factor = panels.shape[1], panels.shape[2] // side
    blocks = ops.reshape(ops.cast(panels, "float32"), (-1, count, side, factor, side, factor))
    return ops.cast(ops.round(ops.mean(blocks, axis=(3, 5))), "uint8")
