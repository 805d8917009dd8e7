"""Pairs of sprites that are compared in one attribute (comparators paper, Appendix B)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from serving.common.errors import UserError
from training.data.sprites.collection import INTENSITIES, Sprites, colors
from training.data.sprites.latents import LATENTS

#: How many values each attribute has.
ATTRIBUTES = {"size": len(LATENTS["scale"]), "x": len(LATENTS["x"]), "colour": len(INTENSITIES)}


@dataclass(frozen=True, eq=False)
class Gallery:
    """Sprites with a colour each, as a model is given them."""

    sprites: Sprites

    @cached_property
    def colors(self) -> np.ndarray:
        return colors(self.sprites.classes)

    def values(self, attribute: str) -> np.ndarray:
        """Returns each sprite's class in an attribute, counted from 0."""
        if attribute == "colour":
            return self.colors
        return self.sprites.classes[:, list(LATENTS).index({"size": "scale", "x": "x"}[attribute])]

    def inputs(self, rows: np.ndarray) -> np.ndarray:
        """Returns float32 `(len(rows), 64, 64, 1)`."""
        return self.sprites.tinted(rows, self.colors[rows])[..., None]


@dataclass(frozen=True)
class Pairs:
    """A fixed list of pairs.

    Attributes:
        rows: `(pairs, 2)`: the sprites' places in the gallery.
        values: `(pairs, 2)`: their classes in the compared attribute.
    """

    gallery: Gallery
    rows: np.ndarray
    values: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def answers(self) -> np.ndarray:
        """0, 1 or 2: the second sprite's value is smaller, equal or larger."""
        return (np.sign(self.values[:, 1] - self.values[:, 0]) + 1).astype(np.int32)

    def inputs(self, indices: np.ndarray | slice = slice(None)) -> dict[str, np.ndarray]:
        first, second = map(self.gallery.inputs, self.rows[indices].T)
        return {"first": first, "second": second}


def draw_pairs(
    gallery: Gallery, attribute: str, allowed: np.ndarray, count: int, stream: int
) -> Pairs:
    """Draws both sprites of each pair apart, from those whose class is among `allowed`."""
    values = gallery.values(attribute)
    pool = np.flatnonzero(np.isin(values, allowed))
    if len(set(values[pool].tolist())) < 2:
        raise UserError(
            f"{gallery.sprites.name}: has fewer than two values of {attribute} among the classes "
            f"{allowed.tolist()}; give more sprites, or --set another truncation"
        )
    # Only RandomState's stream is the same in every version of NumPy.
    rows = pool[np.random.RandomState(stream).randint(len(pool), size=(count, 2))]
    return Pairs(gallery, rows, values[rows])
