"""What `keras_relational.models.build` knows of one solver."""

from collections.abc import Callable
from dataclasses import dataclass

import keras

SIZES = ("compact", "paper")


@dataclass(frozen=True)
class ModelSpec:
    """One solver. The lists of names, and every check of `build`, derive from these.

    Attributes:
        builder: Is given `rule_bits` and `attribute_bits` by name, and those of `takes`.
        group: `"papers"` for the models of `NAMES` and `"slots"` for those of `SLOT_NAMES`.
            A model of any other group is in neither list.
        takes: The other arguments of `build` that `builder` has. It gets `size` and `family`
            always, and the rest only when the user has set them.
        sizes: Those of `SIZES` in which it comes.
        families: The only families that it serves, or None if it serves all.
        eight_candidates: Whether it takes exactly 8 candidates, and sees them together.
    """

    builder: Callable[..., keras.Model]
    group: str = "papers"
    takes: tuple[str, ...] = ("size",)
    sizes: tuple[str, ...] = SIZES
    families: tuple[str, ...] | None = None
    eight_candidates: bool = False
