"""The reader of `latent`, a slot model whose features have no names, and its rings."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from keras import ops

from keras_relational.layers import MLP
from keras_relational.layers.base import Tensor, constant, register
from keras_relational.layers.mlp import Dense
from keras_relational.models.slots.readers import Reader


def ink_and_silhouette(ink: Tensor, solid_gain: float) -> list[Tensor]:
    """The silhouette is the ink times `solid_gain`, up to 1, and so hardly depends on the grey."""
    return [ink, ops.minimum(ink * solid_gain, 1)]


@dataclass(frozen=True)
class Rings:
    """The mean ink along rings around a window's centre, and the strength of each harmonic.

    They tell a shape's corners, its radius and whether it is centred, however it is turned. From
    raw pixels, answers alone teach that slowly.

    Attributes:
        side: The samples along each side of a window.
        mean_radii: The radii of the thin rings whose mean ink is taken, in samples.
        wave_radii: The radii of the rings whose harmonics are taken.
        wave_width: How far those rings reach to either side.
        harmonics: How many times each wave goes around a ring.
    """

    side: int = 20
    mean_radii: Sequence[float] = tuple((np.arange(12) + 0.7).tolist())
    wave_radii: Sequence[float] = (2.5, 4.0, 5.5, 7.0, 8.5, 10.0)
    wave_width: float = 1.5
    harmonics: Sequence[int] = (1, 2, 3, 4, 5, 6, 8)

    @property
    def count(self) -> int:
        return len(self.mean_radii) + len(self.harmonics) * len(self.wave_radii)

    def measure(self, views: Sequence[Tensor]) -> Tensor:
        """Maps views of the same `(windows, side * side)` to `(windows, views * count)`."""
        filters, measures = constant(self._filters(), like=views[0]), []
        for view in views:
            ends = [len(self.mean_radii), self.count]
            means, real, imaginary = ops.split(ops.matmul(view, filters), ends, axis=-1)
            # The second root keeps a faint outline's harmonics near those of a filled shape.
            measures += [means, ops.sqrt(ops.sqrt(real * real + imaginary * imaginary + 1e-6))]
        return ops.concatenate(measures, axis=-1)

    def _filters(self) -> np.ndarray:
        """Returns a column for each mean, then the waves' real and their imaginary parts."""
        y, x = (np.mgrid[: self.side, : self.side] + 0.5 - self.side / 2).reshape(2, -1)

        def ring(radius: float, width: float) -> np.ndarray:
            weights = (1 - np.abs(np.hypot(y, x) - radius) / width).clip(0)
            return weights / weights.sum()

        means = [ring(radius, 1) for radius in self.mean_radii]
        waves = [
            ring(radius, self.wave_width) * np.exp(1j * harmonic * np.arctan2(y, x))
            for harmonic in self.harmonics
            for radius in self.wave_radii
        ]
        return np.vstack([means, np.real(waves), np.imag(waves)]).T


@register
class LatentReader(Reader):
    """Describes each slot by a few numbers and a gate, and pools them over the slots.

    A window is first measured by `Rings`, twice: as ink and as a silhouette.

    Args:
        side: The samples along each side of a window.
        units: The width of the networks.
        mean_radii: As in `Rings`.
        wave_radii: Likewise.
        wave_width: Likewise.
        harmonics: Likewise.
        solid_gain: Ink times this, up to 1, is the silhouette.
        averaged_features: With the pooling `"any"`, how many features are also averaged.
        line_features: How many numbers describe a panel's lines, if the family has lines.
        gate_floor: Is added to the sum of the gates, so that an empty panel has a mean.
        **kwargs: The settings of `Reader`.

    Returns:
        Standardised features `(batch, panels, features)`.
    """

    side: int = 20
    units: int = 96
    mean_radii: Sequence[float] = Rings.mean_radii
    wave_radii: Sequence[float] = Rings.wave_radii
    wave_width: float = Rings.wave_width
    harmonics: Sequence[int] = Rings.harmonics
    solid_gain: float = 8.0
    averaged_features: int = 8
    line_features: int = 24
    gate_floor: float = 0.1

    def _output_width(self) -> int:
        per_component = self.family.latent_features
        if self.family.pooling == "any":
            per_component += self.averaged_features
        width = len(self.family.components) * per_component
        width += sum(1 + stop - start for start, stop in self._grids)
        return width + self.line_features if self.family.lines else width

    def build(self, input_shape: Any) -> None:
        waves = (self.wave_radii, self.wave_width, self.harmonics)
        self._rings = Rings(self.side, self.mean_radii, *waves)
        self._grids = tuple(span for spans in self.family.grids for span in spans)
        self._width = self._output_width()
        family, units, per_view = self.family, self.units, self._rings.count
        hidden = partial(self._add_layer, MLP, kernel_initializer="he_uniform")
        network = partial(hidden, normalization=family.latent_normalization)
        self.sampler = self._sampler("sampler", family.windows, self.side)
        self.ring_norm = self._add_norm("ring_norm", 2 * per_view)
        seen = 2 * (per_view if family.shapes_turn else per_view + self.side**2)
        self.slot_network = network("slot_network", seen, (units, units), activate_final=True)
        self.slot_bias = self.add_weight((self._slots, units), "zeros", name="slot_bias")
        self.slot_head = self._add_layer(Dense, "slot_head", units, 1 + family.latent_features)
        if family.lines:
            self.overview = self._sampler("overview", family.whole_panel, self.overview_side)
            seen = 2 * self.overview_side**2
            self.line_network = network("line_network", seen, (units, self.line_features))
        self.standardise = self._add_norm("standardise", self._width, center=False, scale=False)

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        # Below, `panels` counts the panels of all puzzles in the batch.
        ink = self._ink(inputs)
        views = self._views(ops.reshape(self.sampler(ink), (-1, self.side**2)))
        rings = self._rings.measure(views)
        measures = self.ring_norm(rings, training=training)  # (panels * slots, 2 * rings)
        if not self.family.shapes_turn:
            # An upright shape always covers the same pixels, so those help too.
            measures = ops.concatenate([measures, *views], axis=-1)
        product = self.slot_network.partial_product(measures, 0)
        product = ops.reshape(product, (-1, self._slots, self.units)) + self.slot_bias
        readings = self.slot_head(self.slot_network.from_product(product, training=training))
        gates = ops.sigmoid(readings[..., 0])  # (panels, slots): whether a shape is there

        pooled = self._pool(readings[..., 1:], gates)
        if self.family.lines:
            whole = ops.concatenate(self._views(self.overview(ink)[:, 0]), axis=-1)
            pooled.append(self.line_network(whole, training=training))
        described = self.standardise(ops.concatenate(pooled, axis=-1), training=training)
        return ops.reshape(described, (-1, ops.shape(inputs)[1], self._width))

    def _pool(self, features: Tensor, gates: Tensor) -> list[Tensor]:
        """Returns each component's features, then each grid's count of shapes and their places."""
        pooled = []
        for start, stop in self.family.components:
            members, weights = features[:, start:stop], gates[:, start:stop]
            if self.family.pooling == "any":
                pooled.append(ops.max(members, axis=1))
                members = members[..., : self.averaged_features]
            total = ops.sum(members * weights[..., None], axis=1)
            pooled.append(total / (ops.sum(weights, axis=1, keepdims=True) + self.gate_floor))
        for start, stop in self._grids:
            places = gates[:, start:stop]
            pooled += [ops.sum(places, axis=1, keepdims=True), places]
        return pooled

    def _views(self, samples: Tensor) -> list[Tensor]:
        return ink_and_silhouette(samples * self.ink_scale, self.solid_gain)

    def compute_output_shape(self, input_shape: Any) -> Any:
        return (*input_shape[:2], self._width)
