"""`pyramid`: one network reads sliding windows of three widths, and another judges the rows."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_relational.layers import MLP, LowDimComparator, WindowSampler, checks
from keras_relational.layers.base import BaseLayer, Tensor, register
from keras_relational.models.perception import flat, spread_biases
from keras_relational.models.stored.latent import Rings, ink_and_silhouette


def sliding_windows(side: int, division: int) -> list[tuple[float, float, float]]:
    """Returns the row, column and width of windows of `side / division` that overlap by half."""
    width = side / division
    centres = [step * width / 2 for step in range(1, 2 * division)]
    return [(row, column, width) for row in centres for column in centres]


@register
class PyramidReader(BaseLayer):
    """Describes each panel by unnamed features. It is not told which windows hold shapes.

    Each window gets a few features and a gate, which can learn to say that a shape is there.
    A panel's features are those of its wide and middle windows; for the middle and the narrow
    ones, the sum of the gates, the gated mean of the features and where the gates are open; and
    what a second network makes of those windows together.

    Args:
        divisions: The panel's side over that of a wide, a middle and a narrow window.
        units: The width of the windows' network.
        window_features: How many numbers describe a window.
        place_features: How many say where the narrow windows' gates are open.
        pooled_features: How many the second network makes.
        rings: The settings of `Rings`.
        solid_gain: Ink times this, up to 1, is the silhouette, which hardly depends on the grey.
        gate_floor: Is added to a sum of gates, so that an empty panel has a mean.

    Call arguments:
        inputs: Panels `(batch, panels, side, side)` from 0 to 255, white is 255.

    Returns:
        Standardised float32 features `(batch, panels, features)`.
    """

    divisions: Sequence[int] = (1, 2, 4)
    units: int = 64
    window_features: int = 4
    place_features: int = 12
    pooled_features: int = 24
    rings: Mapping[str, Any] | None = None
    solid_gain: float = 8.0
    gate_floor: float = 0.1

    def build(self, input_shape: Any) -> None:
        side, units, network = input_shape[-1], self.units, partial(self._add_layer, MLP)
        self._rings = Rings(**(self.rings or {}))
        self._counts = wide, middle, _ = tuple((2 * x - 1) ** 2 for x in self.divisions)
        of_levels = 2 * (1 + self.window_features) + middle + self.place_features
        self._width = (wide + middle) * self.window_features + of_levels + self.pooled_features

        windows = [x for division in self.divisions for x in sliding_windows(side, division)]
        shape, standardiser = (None, side, side), partial(self._add_norm, center=False, scale=False)
        self.sampler = self._add_layer(WindowSampler, "sampler", shape, windows, self._rings.side)
        self.ring_scale = standardiser("ring_scale", 2 * self._rings.count)
        seen = 2 * self._rings.count + self._rings.side**2
        self.window_network = network("window_network", seen, (units, units), activate_final=True)
        self.level_bias = self.add_weight((3, units), "zeros", name="level_bias")
        self.window_head = network("window_head", units, (1 + self.window_features,))
        self.place_head = network("place_head", self._counts[-1], (self.place_features,))
        widths = (2 * units, self.pooled_features)
        self.pooled_network = network("pooled_network", 3 * units, widths, normalization="batch")
        self.feature_scale = standardiser("feature_scale", self._width, dtype="float32")

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        # Below, `panels` counts the panels of all puzzles in the batch.
        hidden = self._read_windows(inputs, training)  # (panels, windows, units)
        readings = ops.cast(self.window_head(hidden), "float32")
        ends = np.cumsum(self._counts[:-1]).tolist()
        gates = ops.split(ops.sigmoid(readings[:, :, :1]), ends, axis=1)[1:]
        wide, *features = ops.split(readings[:, :, 1:], ends, axis=1)

        described = [flat(wide), flat(features[0])]
        for own_gates, own_features in zip(gates, features, strict=True):
            count = ops.sum(own_gates, axis=1)
            total = ops.sum(own_gates * own_features, axis=1)
            described += [count, total / (count + self.gate_floor)]
        described += [flat(gates[0]), self.place_head(flat(gates[1]))]

        _, middle, narrow = ops.split(hidden, ends, axis=1)
        pooled = [ops.mean(middle, axis=1), ops.mean(narrow, axis=1), ops.max(narrow, axis=1)]
        described.append(self.pooled_network(ops.concatenate(pooled, axis=-1), training=training))
        joined = ops.concatenate([ops.cast(x, "float32") for x in described], axis=-1)
        standardised = self.feature_scale(joined, training=training)
        return ops.reshape(standardised, (-1, ops.shape(inputs)[1], self._width))

    def _read_windows(self, panels: Tensor, training: bool | None) -> Tensor:
        """The network sees a window's pixels, and the rings of its ink and of its silhouette."""
        greys = ops.cast(ops.reshape(panels, (-1, *panels.shape[2:])), self.compute_dtype)
        ink = ops.reshape(self.sampler(255 - greys), (-1, self._rings.side**2)) / 256
        rings = self._rings.measure(ink_and_silhouette(ink, self.solid_gain))
        rings = self.ring_scale(rings, training=training)
        product = self.window_network.partial_product(rings, 0)
        product += self.window_network.partial_product(ink, rings.shape[-1])
        bias = ops.take(self.level_bias, np.repeat(range(3), self._counts), axis=0)
        product = ops.reshape(product, (-1, sum(self._counts), self.units)) + bias
        return self.window_network.from_product(product)

    def compute_output_spec(self, inputs: Tensor, training: bool | None = None) -> Any:
        return keras.KerasTensor((*inputs.shape[:2], self._width), "float32")


@register
class RowJudge(BaseLayer):
    """Scores each candidate by a weighted sum of one judgement for each feature.

    A constant, a progression, a sum and a permutation each keep some projection of a row the same
    in all rows. So the judge sees a `LowDimComparator`'s gaps between the rows, beside the nine
    values. Most features mean nothing in a given puzzle, so the context decides their weights.

    Args:
        projections: How many projections of a row are compared.
        units: The width of the judge, and of the network that weighs the features.
        score_scale: Shrinks the sum, which would else start far from 0 and so learn slowly.
        least_variance: Keeps the spread of a feature that never varies differentiable.

    Call arguments:
        inputs: `[context, candidates]`, `(batch, 8, features)` and `(batch, n, features)`.

    Returns:
        Float32 logits `(batch, n)`. None depends on another candidate.
    """

    projections: int = 8
    units: int = 48
    score_scale: float = 0.25
    least_variance: float = 0.01
    # Gaps are small differences of large values, so they are taken in float32.
    casts_inputs = False

    def build(self, input_shape: Any) -> None:
        features = checks.puzzle_features(input_shape)
        spread, rows = keras.initializers.RandomNormal(stddev=0.6), [(None, 3)] * 2
        options = {"comparison": "absolute", "projection_initializer": spread, "dtype": "float32"}
        self.comparator = self._add_layer(
            LowDimComparator, "comparator", rows, self.projections, **options
        )
        network, seen = partial(self._add_layer, MLP), 9 + 2 * self.projections
        widths = (self.units, self.units // 2, 1)
        self.judge = network("judge", seen, widths, bias_initializer=spread_biases())
        self.weigher = network("weigher", 2 * features, (self.units, features), dtype="float32")

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        context, candidates = inputs
        count, features = ops.shape(candidates)[1], context.shape[-1]
        # Below, the first axis has each feature of each puzzle.
        given = ops.reshape(ops.transpose(context, (0, 2, 1)), (-1, 1, 8))
        offered = ops.reshape(ops.transpose(candidates, (0, 2, 1)), (-1, count, 1))
        last_rows = ops.concatenate([given[:, :, 6:] + ops.zeros_like(offered), offered], axis=-1)
        rows = (given[:, :, :3], given[:, :, 3:6], last_rows)
        top, middle, bottom = map(self.comparator.project, rows)
        compare = self.comparator.compare
        known = ops.concatenate([given, compare(top, middle)], axis=-1)
        tried = ops.concatenate([offered, (compare(bottom, top) + compare(bottom, middle)) / 2], -1)

        # What the context shows serves all candidates, and so is multiplied once.
        judged = self.judge.on_parts(*(ops.cast(x, self.compute_dtype) for x in (known, tried)))
        judged = ops.reshape(ops.cast(judged, "float32"), (-1, features, count))
        weighted = self._feature_weights(context)[:, :, None] * judged
        return self.score_scale * ops.sum(weighted, axis=1)

    def _feature_weights(self, context: Tensor) -> Tensor:
        """Returns `(batch, features)` from 0 to 2, from the features' means and spreads."""
        spread = ops.sqrt(ops.var(context, axis=1) + self.least_variance)
        summary = ops.concatenate([ops.mean(context, axis=1), spread], axis=-1)
        return 2 * ops.sigmoid(self.weigher(summary))

    def compute_output_spec(self, inputs: Sequence[Tensor]) -> Any:
        return keras.KerasTensor(inputs[1].shape[:2], "float32")
