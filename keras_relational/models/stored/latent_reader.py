"""The reader of `latent`, a slot model whose features have no names."""

from collections.abc import Sequence
from typing import Any

from keras import ops

from keras_relational.layers import MLP
from keras_relational.layers.base import Tensor, built, register
from keras_relational.layers.dense import Dense
from keras_relational.layers.mlp import normalization_layer
from keras_relational.models.slots.readers import Reader
from keras_relational.models.stored.base import StoredLayer
from keras_relational.models.stored.rings import Rings, ink_and_silhouette


@register
class LatentReader(StoredLayer, Reader):
    """Describes each slot by a few numbers and a gate, and pools them over the slots.

    A window is first measured by `Rings`, twice: as ink and as a silhouette.

    Args:
        family: A `Family`, or `"pgm"` or `"raven"`.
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
        family, policy = self.family, {"dtype": self.dtype_policy}
        hidden: dict[str, Any] = {
            "kernel_initializer": "he_uniform",
            "normalization": family.latent_normalization,
            **policy,
        }
        per_view = self._rings.count + (0 if family.shapes_turn else self.side**2)
        self.sampler = self._sampler(family.windows, self.side)
        self.ring_norm = built(normalization_layer("batch", **policy), 2 * self._rings.count)
        network = MLP((self.units, self.units), activate_final=True, **hidden)
        self.slot_network = built(network, 2 * per_view)
        self.slot_bias = self.add_weight((self._slots, self.units), "zeros", name="slot_bias")
        self.slot_head = built(Dense(1 + family.latent_features, **policy), self.units)
        if family.lines:
            self.overview = self._sampler(family.whole_panel, self.overview_side)
            network = MLP((self.units, self.line_features), **hidden)
            self.line_network = built(network, 2 * self.overview_side**2)
        standardise = normalization_layer("batch", center=False, scale=False, **policy)
        self.standardise = built(standardise, self._width)

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        # Below, `panels` counts the panels of all puzzles in the batch.
        ink = self._ink(inputs)
        views = self._views(ops.reshape(self.sampler(ink), (-1, self.side**2)))
        rings = self._rings.measure_each(views)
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
