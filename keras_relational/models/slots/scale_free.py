"""A reader of PGM panels that is built to read sizes and greys it was never taught."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_relational.layers import MLP, WindowSampler
from keras_relational.layers.base import Tensor, register
from keras_relational.models.slots.families import PGM, grid
from keras_relational.models.slots.readers import (
    INK_SCALE,
    LINES,
    OVERVIEW_SIDE,
    PROPERTIES,
    SIDE,
    WHOLE,
    bins,
    ink_of,
)

#: The widths at which every slot is seen, in equal ratios, up to a little over a whole slot.
_ZOOMS = np.geomspace(18, 46, 11, dtype="float32")
_SLOTS, _CELL = len(PGM.windows), 40
#: Ink of a sixteenth or more is solid in a silhouette.
_SOLID = 16
_SHARPNESS = 4.0
#: A zoom's fit, then the shape's presence, area, strangeness and type.
_READ = 4 + PGM.values
#: Speeds up weights that have far to go, such as the logits of a probe.
_GAIN = 20
#: The samples of the overview that no shape reaches.
_MARGIN = np.pad(np.zeros((OVERVIEW_SIDE - 8,) * 2, "float32"), 4, constant_values=1).ravel()


@register
class ScaleFreeReader(keras.layers.Layer):
    """Takes and returns what `SlotReader` does, with every level a one-dimensional projection.

    A grey is a straight-line function of a probe: a learned average of pixels. All else is
    read from silhouettes, which look the same in every grey. One network reads each slot at
    eleven zooms and picks the zoom that fits, so that a large shape looks as a small one
    did. Its size is a straight-line function of the area that it fills there. Whether a panel
    is familiar is judged from those views and from its margin, so size plays no part in it.

    Args:
        side: The samples along each side of a window.
        units: The widths of the slots' network.
    """

    def __init__(self, side: int, units: Sequence[int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.side, self.units = side, tuple(units)

    def build(self, input_shape: Any) -> None:
        policy = {"dtype": self.dtype_policy}

        def sampler(windows: Sequence[Sequence[float]], side: int, size: int) -> WindowSampler:
            layer = WindowSampler(windows, side, **policy)
            layer.build((None, size, size))
            return layer

        def network(name: str, features: int, *units: int) -> MLP:
            layer = MLP(units, kernel_initializer="he_uniform", name=name, **policy)
            layer.build((None, features))
            return layer

        def weight(name: str, shape: tuple[int, ...], start: Any = "zeros") -> Any:
            return self.add_weight(shape, start, autocast=False, name=name)

        zooms = [window for width in _ZOOMS.tolist() for window in grid((40, 80, 120), width)]
        self.zooms = sampler(zooms, self.side, SIDE)
        self.cells = sampler(grid((40, 80, 120), _CELL), _CELL, SIDE)
        self.overview = sampler(WHOLE, OVERVIEW_SIDE, SIDE)
        self.slot_network = network("slot_network", self.side**2, *self.units, _READ)
        self.panel_network = network("panel_network", OVERVIEW_SIDE**2, 64, 1)
        self.shape_probe = weight("shape_probe", (_CELL**2, 1))
        self.line_probes = weight("line_probes", (SIDE**2, LINES))
        # The slope and offset of the size, the two greys and the lines' presence.
        self.slopes = weight("slopes", (4,), keras.initializers.Constant([0.1, -0.5, -0.5, 0.5]))
        self.offsets = weight("offsets", (4,), keras.initializers.Constant([0, 0.5, 0.5, -0.25]))

    def call(self, inputs: Tensor) -> list[Tensor]:
        ink = ink_of(inputs, self.compute_dtype) * INK_SCALE
        solid = ops.minimum(ink * _SOLID, 1)

        def level(index: int, x: Tensor) -> Tensor:
            return _GAIN * (self.slopes[index] * x + self.offsets[index])

        def binned(index: int, x: Tensor) -> Tensor:
            return bins(level(index, x), PGM.values, _SHARPNESS)

        def probe(pixels: Tensor, logits: Tensor) -> Tensor:
            flat = ops.cast(ops.reshape(pixels, (-1, logits.shape[0])), "float32")
            return ops.matmul(flat, ops.transpose(ops.softmax(ops.transpose(logits) * _GAIN)))

        present, kind, area, strange = self._shapes(solid)
        grey = ops.reshape(probe(self.cells(ink), self.shape_probe), (-1, _SLOTS))
        shapes = ops.concatenate([present, kind, binned(0, area), binned(1, grey)], axis=-1)
        colors = binned(2, probe(ink, self.line_probes))
        drawn = level(3, probe(solid, self.line_probes))[..., None]
        lines = ops.concatenate([drawn, *[ops.zeros_like(colors)] * 2, colors], axis=-1)
        margin = self.overview(solid)[:, 0] * ops.cast(_MARGIN, solid.dtype)
        known = ops.cast(self.panel_network(margin), "float32")[:, 0] - ops.max(strange, axis=1)
        count, shape = ops.shape(inputs)[1], self.compute_output_shape(inputs.shape)[0]
        objects = ops.concatenate([shapes, lines], axis=1)
        return [ops.reshape(objects, (-1, count, *shape[2:])), ops.reshape(known, (-1, count))]

    def _shapes(self, solid: Tensor) -> tuple[Tensor, ...]:
        """Returns each slot's presence and type, as logits, its shape's area and strangeness."""
        read = ops.cast(self.slot_network(self.zooms(solid) - 0.5), "float32")
        read = ops.transpose(ops.reshape(read, (-1, len(_ZOOMS), _SLOTS, _READ)), (0, 2, 3, 1))
        fit = ops.softmax(read[:, :, 0])
        chosen = ops.sum(read * fit[:, :, None], axis=-1)
        area = ops.sum(fit * ops.sigmoid(read[:, :, 2]) * (_ZOOMS / 16) ** 2, axis=-1)
        # A choice spread over many zooms would feel the ends of their range.
        places = np.arange(len(_ZOOMS), dtype="float32")
        mean = ops.sum(fit * places, axis=-1, keepdims=True)
        spread = ops.sum(fit * ops.square(places - mean), axis=-1)
        self.add_loss(
            ops.mean(ops.relu(spread - 0.5) * ops.stop_gradient(ops.sigmoid(chosen[..., 1])))
        )
        return chosen[..., 1:2], chosen[..., 4:], area, chosen[..., 3]

    def compute_output_shape(self, input_shape: Any) -> Any:
        panels = tuple(input_shape[:2])
        return [(*panels, _SLOTS + LINES, 1 + PROPERTIES * PGM.values), panels]

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "side": self.side, "units": self.units}
