"""A set of sprites with their latents, wherever the pictures come from."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from training.data.dice import Dice
from training.data.sprites.drawing import VERSION, draw
from training.data.sprites.latents import COUNT, SIDE, classes_of_rows, rows_of

#: The intensities that the comparators paper multiplies pictures by (Appendix B).
INTENSITIES = np.arange(1, 11, dtype=np.float32) / 10


@dataclass(frozen=True, eq=False)
class Sprites:
    """dSprites or a part of it.

    Attributes:
        name: Where it comes from.
        classes: `(n, 5)`: shape, scale, orientation, x and y, numbered as in the whole dataset.
        packed: The pictures at one bit a pixel, or None if they are drawn when asked for.
    """

    name: str
    classes: np.ndarray
    packed: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.classes)

    @cached_property
    def description(self) -> dict[str, str]:
        """What a run records. The fingerprint is that of the content, wherever it lies."""
        digest = hashlib.sha256(np.ascontiguousarray(self.classes, np.int64).data)
        digest.update(f"drawn {VERSION}".encode() if self.packed is None else self.packed.data)
        return {"name": self.name, "fingerprint": digest.hexdigest()}

    def images(self, indices: Sequence[int] | np.ndarray) -> np.ndarray:
        """Returns uint8 `(len(indices), 64, 64)`, 1 for the sprite."""
        rows = np.asarray(indices, int)
        if self.packed is None:
            return draw(self.classes[rows])
        return np.unpackbits(self.packed[rows], axis=1).reshape(-1, SIDE, SIDE)

    def tinted(self, indices: Sequence[int] | np.ndarray, colors: np.ndarray) -> np.ndarray:
        """Returns float32 pictures with an intensity each, from 0.1 for colour 0 to 1 for 9."""
        return self.images(indices) * INTENSITIES[colors, None, None]


def generated_sprites(count: int | None = None, seed: int = 0) -> Sprites:
    """Returns all 737,280 sprites in the official order, or a seeded choice of `count`."""
    rows = np.arange(COUNT)
    if count is not None and count < COUNT:
        dice = Dice("dsprites", seed)
        rows = np.sort(np.argsort([dice.random() for _ in range(COUNT)], kind="stable")[:count])
    return Sprites(f"generated dSprites, version {VERSION}", classes_of_rows(rows))


def colors(classes: np.ndarray, seed: int = 0) -> np.ndarray:
    """Returns a random colour from 0 to 9 for each sprite, the same in every subset."""
    table = Dice("dsprites", seed, "color").picks(range(len(INTENSITIES)), COUNT)
    return np.array(table)[rows_of(classes)]
