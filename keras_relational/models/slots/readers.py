"""Reads the object in each slot of a panel."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_relational.layers import MLP, WindowSampler
from keras_relational.layers.base import Tensor, constant, register
from keras_relational.models.slots.families import FamilyLayer, Window
from keras_relational.models.slots.pose import PosedPanels

#: An object's type, size and colour.
PROPERTIES = 3


def bins(levels: Tensor, values: int, sharpness: float) -> Tensor:
    """Returns logits over `values` whole numbers that peak at each level."""
    return -sharpness * ops.square(levels[..., None] - constant(np.arange(values), like=levels))


class Reader(FamilyLayer):
    """What the slot models' first layers share. They take `(batch, panels, side, side)`.

    Args:
        overview_side: The samples along each side of the view of a whole panel.
        ink_scale: Brings ink, from 0 for white to 255 for black, below 1.
    """

    overview_side: int = 40
    ink_scale: float = 1 / 256

    @property
    def _slots(self) -> int:
        return len(self.family.windows)

    def _ink(self, panels: Tensor) -> Tensor:
        """Returns `(batch * panels, side, side)`, where white is 0 and black 255."""
        side = self.family.panel_side
        return 255 - ops.cast(ops.reshape(panels, (-1, side, side)), self.compute_dtype)

    def _sampler(self, name: str, windows: Sequence[Window], samples: int) -> WindowSampler:
        side = self.family.panel_side
        return self._add_layer(WindowSampler, name, (None, side, side), windows, samples)

    def _by_puzzle(self, inputs: Tensor, objects: Tensor, familiar: Tensor) -> list[Tensor]:
        """Gives the two outputs the leading axes of `inputs`."""
        count, (shape, _) = ops.shape(inputs)[1], self.compute_output_shape(inputs.shape)
        return [ops.reshape(objects, (-1, count, *shape[2:])), ops.reshape(familiar, (-1, count))]

    def compute_output_shape(self, input_shape: Any) -> Any:
        panels, objects = tuple(input_shape[:2]), self._slots + self.family.lines
        return [(*panels, objects, 1 + PROPERTIES * self.family.values), panels]


@register
class SlotReader(Reader):
    """One network reads the window of every slot, and a second sees the whole panel.

    Each property is a projection onto one dimension, cut into bins, plus free logits. The
    projection gives values an order from the start, which is what learns without labels.

    Args:
        side: The samples along each side of a window.
        units: The widths of the slots' network.
        shared_features: How many of each slot's features reach the second network.
        level_scale: How many values one unit of a projection spans.
        sharpness: How quickly a value's logit falls with its distance from the projection.
        presence_offset: Is added to the logit that an object is there.
        **kwargs: The settings of `Reader`.

    Call arguments:
        inputs: Panels `(batch, panels, 160, 160)` from 0 to 255, white is 255.
        pose: What an `Aligner` found, for the windows to follow. Without it they are fixed.

    Returns:
        Float32 logits. `(batch, panels, objects, 1 + 3 * values)`: that an object is there,
        then its type, size and colour; PGM's six lines follow its nine shapes. And
        `(batch, panels)`: that the panel is one of this family's.
    """

    side: int
    units: Sequence[int]
    shared_features: int = 16
    level_scale: float = 2.0
    sharpness: float = 0.25
    presence_offset: float = -1.0
    casts_inputs = False

    def build(self, input_shape: Any) -> None:
        def network(name: str, features: int, *units: int, head: bool = False) -> MLP:
            start = keras.initializers.VarianceScaling(0.1 if head else 2.0)
            options = {"activate_final": not head, "kernel_initializer": start}
            return self._add_layer(MLP, name, features, units, **options)

        family, width = self.family, self.units[0]
        # An object is read as its presence, each property's level, and each one's free logits.
        self._reading_width = 1 + PROPERTIES + PROPERTIES * family.values
        self.sampler = self._sampler("sampler", family.windows, self.side)
        self.slot_network = network("slot_network", self.side**2, *self.units)
        self.slot_bias = self.add_weight((self._slots, width), "zeros", name="slot_bias")
        self.slot_head = network("slot_head", self.units[-1], self._reading_width, head=True)
        panel_features = self._slots * self.shared_features
        if family.lines:
            self.overview = self._sampler("overview", family.whole_panel, self.overview_side)
            panel_features += self.overview_side**2
        self.panel_network = network("panel_network", panel_features, width, width)
        panel_outputs = 1 + self._slots + family.lines * self._reading_width
        self.panel_head = network("panel_head", width, panel_outputs, head=True)

    def call(self, inputs: Tensor, pose: Tensor | None = None) -> list[Tensor]:
        # Below, `panels` counts the panels of all puzzles in the batch.
        slots, lines = self._slots, self.family.lines
        views = self._views(inputs, pose)
        windows = views[0]  # (panels, slots, side * side)
        product = self.slot_network.partial_product(windows, 0)
        features = self.slot_network.from_product(product + self.slot_bias)
        readings = ops.cast(self.slot_head(features), "float32")  # (panels, slots, reading)

        shared = features[..., : self.shared_features]
        panel_inputs = [ops.reshape(shared, (-1, slots * self.shared_features))]
        if lines:
            panel_inputs.append(ops.reshape(views[1], (-1, self.overview_side**2)))
        panel = self.panel_head(self.panel_network(ops.concatenate(panel_inputs, axis=-1)))
        panel = ops.cast(panel, "float32")  # (panels, 1 + slots + lines * reading)

        # Whether a window holds a whole object can depend on the layout around it.
        presence, properties = ops.split(readings, [1], axis=-1)
        readings = ops.concatenate([presence + panel[:, 1 : 1 + slots, None], properties], axis=-1)
        if lines:
            line_readings = ops.reshape(panel[:, 1 + slots :], (-1, lines, self._reading_width))
            readings = ops.concatenate([readings, line_readings], axis=1)
        objects = self._logits(ops.reshape(readings, (-1, self._reading_width)))
        return self._by_puzzle(inputs, objects, panel[:, 0])

    def _views(self, panels: Tensor, pose: Tensor | None) -> list[Tensor]:
        """Returns the ink in the slots' windows and, if there are lines, in the whole panel."""
        samplers = [self.sampler, self.overview] if self.family.lines else [self.sampler]
        if pose is None:
            ink = self._ink(panels)
            return [sampler(ink) * self.ink_scale for sampler in samplers]
        posed = PosedPanels(panels, pose, 255 * self.ink_scale, self.compute_dtype)
        return [posed.sample(sampler.windows, sampler.side) for sampler in samplers]

    def _logits(self, readings: Tensor) -> Tensor:
        """Maps `(objects, reading)` to `(objects, 1 + PROPERTIES * values)`."""
        values = self.family.values
        presence, projections, free_logits = ops.split(readings, [1, 1 + PROPERTIES], axis=-1)
        levels = (values - 1) / 2 + self.level_scale * projections
        ordered = ops.reshape(bins(levels, values, self.sharpness), (-1, PROPERTIES * values))
        return ops.concatenate([presence + self.presence_offset, ordered + free_logits], axis=-1)
