"""Pictures without their labels, for pre-training.

They are uint8 `(count, height, width)`, with 255 for the background. `draw` returns random ones,
and `held_out` the same every time.
"""

from collections.abc import Sequence

import numpy as np

from training.data.source import PuzzleSource
from training.data.sprites import Sprites
from training.data.sprites.collection import INTENSITIES


class Panels:
    """The panels of a source's training puzzles. Those held out are of its validation split."""

    #: Panels of one puzzle are alike, so a batch takes only some of each.
    _EACH = 8

    def __init__(self, source: PuzzleSource) -> None:
        self._source, self.description = source, source.description

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        puzzles = rng.integers(self._source.size("train"), size=-(-count // self._EACH))
        panels = self._panels("train", puzzles.tolist())
        return np.concatenate([x[rng.permutation(len(x))[: self._EACH]] for x in panels])[:count]

    def held_out(self, indices: Sequence[int]) -> np.ndarray:
        panels = self._panels("val", [i % self._source.size("val") for i in indices])
        return panels[range(len(indices)), np.mod(indices, panels.shape[1])]

    def _panels(self, split: str, indices: Sequence[int]) -> np.ndarray:
        inputs = self._source.take(split, indices).inputs
        return np.concatenate([inputs["context"], inputs["candidates"]], axis=1)


class TintedSprites:
    """Every sprite in every colour. Those held out are a fixed choice of the same."""

    def __init__(self, sprites: Sprites) -> None:
        self._sprites, self.description = sprites, sprites.description

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        rows, colors = (rng.integers(len(x), size=count) for x in (self._sprites, INTENSITIES))
        return np.rint(255 - 255 * self._sprites.tinted(rows, colors)).astype(np.uint8)

    def held_out(self, indices: Sequence[int]) -> np.ndarray:
        return np.concatenate([self.draw(1, np.random.default_rng(i)) for i in indices])


Unlabelled = Panels | TintedSprites
