"""Reads the object in each slot of a panel."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_relational.layers import MLP, WindowSampler
from keras_relational.layers.base import Tensor, register
from keras_relational.models.slots.families import FAMILIES

#: An object's type, size and colour.
PROPERTIES = 3
LINES = 6
SIDE = 160
WHOLE = ((SIDE / 2, SIDE / 2, SIDE),)
OVERVIEW_SIDE = 40
#: How many of each slot's features reach the network that sees the whole panel.
_SHARED = 16
#: Brings ink below 1. It is applied after sampling, when there are fewer numbers.
INK_SCALE = 1 / 256


def ink_of(panels: Tensor, dtype: str) -> Tensor:
    """Turns `(batch, panels, 160, 160)` into one flat batch, where white is 0 and black 255."""
    return 255 - ops.cast(ops.reshape(panels, (-1, SIDE, SIDE)), dtype)


def bins(levels: Tensor, values: int, sharpness: float) -> Tensor:
    """Returns logits over `values` whole numbers that peak at each level."""
    return -sharpness * ops.square(levels[..., None] - ops.arange(values, dtype=levels.dtype))


@register
class SlotReader(keras.layers.Layer):
    """One network reads the window of every slot, and a second sees the whole panel.

    Each property is a projection onto one dimension, cut into bins, plus free logits. The
    projection gives values an order from the start, which is what learns without labels.

    Args:
        family: `"pgm"` or `"raven"`.
        side: The samples along each side of a window.
        units: The widths of the slots' network.

    Call arguments:
        inputs: Panels `(batch, panels, 160, 160)` from 0 to 255, white is 255.

    Returns:
        Float32 logits. `(batch, panels, objects, 1 + 3 * values)`: that an object is there,
        then its type, size and colour; PGM's six lines follow its nine shapes. And
        `(batch, panels)`: that the panel is one of this family's.
    """

    def __init__(self, family: str, side: int, units: Sequence[int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.family, self.side, self.units = family, side, tuple(units)
        self._slots, self._values = len(FAMILIES[family].windows), FAMILIES[family].values
        self._lines = LINES if family == "pgm" else 0
        self._read = 1 + PROPERTIES * (1 + self._values)

    def build(self, input_shape: Any) -> None:
        policy = {"dtype": self.dtype_policy}

        def network(name: str, features: int, *units: int, head: bool = False) -> MLP:
            start = keras.initializers.VarianceScaling(0.1 if head else 2.0)
            layer = MLP(
                units, activate_final=not head, kernel_initializer=start, name=name, **policy
            )
            layer.build((None, features))
            return layer

        self.sampler = WindowSampler(FAMILIES[self.family].windows, self.side, **policy)
        self.sampler.build((None, SIDE, SIDE))
        self.slot_network = network("slot_network", self.side**2, *self.units)
        self.slot_bias = self.add_weight((self._slots, self.units[0]), "zeros", name="slot_bias")
        self.slot_head = network("slot_head", self.units[-1], self._read, head=True)
        seen, width = self._slots * _SHARED, self.units[0]
        if self._lines:
            self.overview = WindowSampler(WHOLE, OVERVIEW_SIDE, **policy)
            self.overview.build((None, SIDE, SIDE))
            seen += OVERVIEW_SIDE**2
        self.panel_network = network("panel_network", seen, width, width)
        self.panel_head = network(
            "panel_head", width, 1 + self._slots + self._lines * self._read, head=True
        )

    def call(self, inputs: Tensor) -> list[Tensor]:
        ink, slots = ink_of(inputs, self.compute_dtype), self._slots
        product = self.slot_network.partial_product(self.sampler(ink) * INK_SCALE, 0)
        features = self.slot_network.from_product(product + self.slot_bias)
        seen = [ops.reshape(features[..., :_SHARED], (-1, slots * _SHARED))]
        if self._lines:
            seen.append(ops.reshape(self.overview(ink) * INK_SCALE, (-1, OVERVIEW_SIDE**2)))
        panel = self.panel_head(self.panel_network(ops.concatenate(seen, axis=-1)))
        panel, read = ops.cast(panel, "float32"), ops.cast(self.slot_head(features), "float32")
        # Whether a window holds a whole object can depend on the layout around it.
        present = read[..., :1] + panel[:, 1 : 1 + slots, None]
        read = ops.concatenate([present, read[..., 1:]], axis=-1)
        if self._lines:
            lines = ops.reshape(panel[:, 1 + slots :], (-1, self._lines, self._read))
            read = ops.concatenate([read, lines], axis=1)
        count, shape = ops.shape(inputs)[1], self.compute_output_shape(inputs.shape)[0]
        objects = self._logits(ops.reshape(read, (-1, self._read)))
        return [
            ops.reshape(objects, (-1, count, *shape[2:])),
            ops.reshape(panel[:, 0], (-1, count)),
        ]

    def _logits(self, read: Tensor) -> Tensor:
        levels = (self._values - 1) / 2 + 2 * read[:, 1 : 1 + PROPERTIES]
        ordered = ops.reshape(bins(levels, self._values, 0.25), (-1, PROPERTIES * self._values))
        return ops.concatenate([read[:, :1] - 1, ordered + read[:, 1 + PROPERTIES :]], axis=-1)

    def compute_output_shape(self, input_shape: Any) -> Any:
        panels = tuple(input_shape[:2])
        return [(*panels, self._slots + self._lines, 1 + PROPERTIES * self._values), panels]

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "family": self.family,
            "side": self.side,
            "units": self.units,
        }
