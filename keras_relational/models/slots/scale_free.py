"""A reader of PGM panels that is built to read sizes and greys it was never taught."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_relational.layers import MLP
from keras_relational.layers.base import Tensor, constant, register
from keras_relational.models.slots.families import Window
from keras_relational.models.slots.readers import Reader, bins

#: What the slots' network gives at each zoom. The logits of the shape's type follow.
_FIT, _PRESENCE, _AREA, _STRANGENESS, _TYPE = range(5)
#: The four straight-line functions, by their places in `slopes` and `offsets`.
_SIZE, _SHAPE_GREY, _LINE_GREY, _LINE_PRESENCE = range(4)


@register
class ScaleFreeReader(Reader):
    """Takes and returns what `SlotReader` does, with every level a one-dimensional projection.

    A grey is a straight-line function of a probe: a learned average of pixels. All else is
    read from silhouettes, which look the same in every grey. One network reads each slot at
    eleven zooms and picks the zoom that fits, so that a large shape looks as a small one
    did. Its size is a straight-line function of the area that it fills there. Whether a panel
    is familiar is judged from those views and from its margin, so size plays no part in it.

    Args:
        side: The samples along each side of a window.
        units: The widths of the slots' network.
        zoom_widths: The widths at which every slot is seen, in pixels. By default they rise in
            equal ratios, up to a little over a whole slot.
        cell_width: The width of the window in which a shape's grey is probed.
        area_unit: The side of a square whose area counts as 1, in pixels.
        solid_gain: Ink times this, up to 1, is the silhouette.
        sharpness: How quickly a value's logit falls with its distance from the level.
        gain: Speeds up weights that have far to go, such as the logits of a probe.
        margin: How many samples along each edge of the overview no shape reaches.
        panel_units: The width of the network that reads that margin.
        **kwargs: The settings of `Reader`. Its family must have lines and upright shapes.
    """

    side: int
    units: Sequence[int]
    zoom_widths: Sequence[float] = tuple(np.geomspace(18, 46, 11, dtype="float32").tolist())
    cell_width: int = 40
    area_unit: float = 16.0
    solid_gain: float = 16.0
    sharpness: float = 4.0
    gain: float = 20.0
    margin: int = 4
    panel_units: int = 64

    def build(self, input_shape: Any) -> None:
        def around_slots(*widths: float) -> list[Window]:
            return [(y, x, width) for width in widths for y, x, _ in self.family.windows]

        def network(name: str, features: int, *units: int) -> MLP:
            return self._add_layer(MLP, name, features, units, kernel_initializer="he_uniform")

        def weight(name: str, shape: tuple[int, ...], start: Any = "zeros") -> Any:
            return self.add_weight(shape, start, autocast=False, name=name)

        self._reading_width = _TYPE + self.family.values
        self.zooms = self._sampler("zooms", around_slots(*self.zoom_widths), self.side)
        self.cells = self._sampler("cells", around_slots(self.cell_width), self.cell_width)
        self.overview = self._sampler("overview", self.family.whole_panel, self.overview_side)
        self.slot_network = network("slot_network", self.side**2, *self.units, self._reading_width)
        self.panel_network = network("panel_network", self.overview_side**2, self.panel_units, 1)
        self.shape_probe = weight("shape_probe", (self.cell_width**2, 1))
        self.line_probes = weight("line_probes", (self.family.panel_side**2, self.family.lines))
        self.slopes = weight("slopes", (4,), keras.initializers.Constant([0.1, -0.5, -0.5, 0.5]))
        self.offsets = weight("offsets", (4,), keras.initializers.Constant([0, 0.5, 0.5, -0.25]))

    def call(self, inputs: Tensor) -> list[Tensor]:
        # Below, `panels` counts the panels of all puzzles in the batch.
        ink = self._ink(inputs) * self.ink_scale  # (panels, side, side)
        silhouette = ops.minimum(ink * self.solid_gain, 1)

        presence, types, areas, strangeness = self._read_shapes(silhouette)
        greys = ops.reshape(self._probe(self.cells(ink), self.shape_probe), (-1, self._slots))
        sizes, colours = self._binned(_SIZE, areas), self._binned(_SHAPE_GREY, greys)
        shapes = ops.concatenate([presence, types, sizes, colours], axis=-1)

        line_colours = self._binned(_LINE_GREY, self._probe(ink, self.line_probes))
        line_presence = self._level(_LINE_PRESENCE, self._probe(silhouette, self.line_probes))
        unused = ops.zeros_like(line_colours)  # A line has neither a shape's type nor a size.
        lines = ops.concatenate([line_presence[..., None], unused, unused, line_colours], axis=-1)
        objects = ops.concatenate([shapes, lines], axis=1)  # (panels, slots + lines, logits)

        familiar = self._judge_margin(silhouette) - ops.max(strangeness, axis=1)  # (panels,)
        return self._by_puzzle(inputs, objects, familiar)

    def _level(self, function: int, x: Tensor) -> Tensor:
        return self.gain * (self.slopes[function] * x + self.offsets[function])

    def _binned(self, function: int, x: Tensor) -> Tensor:
        return bins(self._level(function, x), self.family.values, self.sharpness)

    def _probe(self, pictures: Tensor, logits: Tensor) -> Tensor:
        """Returns `(pictures, probes)`: averages of pixels, by `logits` `(pixels, probes)`."""
        pixels = ops.cast(ops.reshape(pictures, (-1, logits.shape[0])), "float32")
        shares = ops.softmax(ops.transpose(logits) * self.gain)  # (probes, pixels)
        return ops.matmul(pixels, ops.transpose(shares))

    def _judge_margin(self, silhouette: Tensor) -> Tensor:
        """Returns the logit that each panel's margin is familiar."""
        inside = np.zeros((self.overview_side - 2 * self.margin,) * 2)
        in_margin = np.pad(inside, self.margin, constant_values=1).ravel()
        margins = self.overview(silhouette)[:, 0] * constant(in_margin, like=silhouette)
        return ops.cast(self.panel_network(margins), "float32")[:, 0]

    def _read_shapes(self, silhouette: Tensor) -> tuple[Tensor, ...]:
        """Returns each slot's presence and type, as logits, its shape's area and strangeness."""
        widths = np.array(self.zoom_widths, "float32")
        readings = ops.cast(self.slot_network(self.zooms(silhouette) - 0.5), "float32")
        readings = ops.reshape(readings, (-1, len(widths), self._slots, self._reading_width))
        readings = ops.transpose(readings, (0, 2, 3, 1))  # (panels, slots, reading, zooms)
        fit = ops.softmax(readings[:, :, _FIT])  # (panels, slots, zooms)
        chosen = ops.sum(readings * fit[:, :, None], axis=-1)  # (panels, slots, reading)
        window_areas = constant((widths / self.area_unit) ** 2, like=fit)
        areas = ops.sum(fit * ops.sigmoid(readings[:, :, _AREA]) * window_areas, axis=-1)
        self._penalise_spread(fit, ops.sigmoid(chosen[..., _PRESENCE]))
        presence = chosen[..., _PRESENCE : _PRESENCE + 1]
        return presence, chosen[..., _TYPE:], areas, chosen[..., _STRANGENESS]

    def _penalise_spread(self, fit: Tensor, present: Tensor) -> None:
        """Keeps the choice to neighbouring zooms: a wide one would feel the ends of their range."""
        places = constant(np.arange(len(self.zoom_widths)), like=fit)
        mean = ops.sum(fit * places, axis=-1, keepdims=True)
        variance = ops.sum(fit * ops.square(places - mean), axis=-1)
        self.add_loss(ops.mean(ops.relu(variance - 0.5) * ops.stop_gradient(present)))
