"""A source whose panels are brought to the size and the colours that a model takes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from serving.formats.fitting import fit_panels
from training.data.source import Batch, PuzzleSource


class FittedPuzzles:
    """A `PuzzleSource` that resizes another's panels as the scorer would."""

    def __init__(self, source: PuzzleSource, side: int, colour: bool) -> None:
        self.source, self.side, self.colour = source, side, colour
        self.categories, self.label_bits = source.categories, source.label_bits
        self.description = {key: x for key, x in source.description.items() if key != "colour"}
        if colour:
            self.description["colour"] = True

    def size(self, split: str) -> int:
        return self.source.size(split)

    def take(self, split: str, indices: Sequence[int]) -> Batch:
        return self.fitted(self.source.take(split, indices))

    def draw(self, categories: Sequence[int], rng: np.random.Generator) -> Batch:
        return self.fitted(self.source.draw(categories, rng))

    def fitted(self, batch: Batch) -> Batch:
        count = batch.inputs["context"].shape[1]
        puzzles = np.concatenate([batch.inputs["context"], batch.inputs["candidates"]], axis=1)
        panels = np.stack([fit_panels(puzzle, self.side, self.colour) for puzzle in puzzles])
        fitted = {"context": panels[:, :count], "candidates": panels[:, count:]}
        return replace(batch, inputs={**batch.inputs, **fitted})


def unfitted(source: PuzzleSource) -> PuzzleSource:
    """Returns the source that makes or reads the puzzles, whether or not they are resized."""
    return source.source if isinstance(source, FittedPuzzles) else source
