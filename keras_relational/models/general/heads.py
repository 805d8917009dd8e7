"""Projects each place onto a few dimensions, and makes soft sets of the results."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_relational.layers import SoftHistogram
from keras_relational.layers.base import BaseLayer, Tensor, register
from keras_relational.layers.mlp import Dense
from keras_relational.models.general.ink import regions_of


@register
class SetHeads(BaseLayer):
    """For each head, a place gives a presence, a point in a few dimensions and a category.

    The points are standardised by each puzzle's own context, so the bins lie wherever that
    puzzle's values do, in the training range or not.

    Args:
        heads: How many attributes it can follow.
        projection_dim: The dimensions of a point.
        bins: The histogram's bins along each of those, or 0 for no histogram.
        categories: How many categories a head tells apart.
        regions: The presences are pooled to this many regions along each side.
        presence_bias: Is added to the presences' logits, so that few places count at first.
        least_variance: Is added to a variance before dividing by it, so that noise stays small.
        limit: The largest size of a standardised number.

    Call arguments:
        inputs: `(batch, 8 + n, places, features)`, the context's cells and then the candidates.

    Returns:
        `[sets, numbers]`, lists of float32 `(batch, 8 + n, heads, things)`. The sets tell from 0
        to 1 which values, categories and regions are present. The numbers are the total presence
        and the mean point, standardised over the context.
    """

    heads: int = 8
    projection_dim: int = 1
    bins: int = 20
    categories: int = 8
    regions: int = 4
    presence_bias: float = -3.0
    least_variance: float = 0.01
    limit: float = 5.0

    def build(self, input_shape: Any) -> None:
        *_, places, features = input_shape
        self._per_head = 1 + self.projection_dim + self.categories
        self.projection = self._add_layer(
            Dense, "projection", features, self.heads * self._per_head
        )
        if self.bins:
            self.histogram = SoftHistogram(self.bins, name="histogram", dtype="float32")
            self.histogram.build([(None, places, self.projection_dim), (None, places)])

    def call(self, inputs: Tensor) -> list[list[Tensor]]:
        panels, (places, features) = ops.shape(inputs)[1], inputs.shape[2:]

        def by_panel(values: Tensor) -> Tensor:
            return ops.reshape(values, (-1, panels, self.heads, values.shape[-1]))

        # Below, the first axis has each head of each panel, and the last has the places.
        read = self.projection(ops.reshape(inputs, (-1, features)))
        read = ops.transpose(ops.reshape(read, (-1, places, read.shape[-1])), (0, 2, 1))
        read = ops.reshape(ops.cast(read, "float32"), (-1, self._per_head, places))
        presence, points, logits = ops.split(read, [1, 1 + self.projection_dim], axis=1)
        presence = ops.sigmoid(presence + self.presence_bias)
        mass, total, squares = (
            by_panel(ops.sum(x, axis=-1))
            for x in (presence, presence * points, presence * ops.square(points))
        )
        centre, scale = self._context_scale(mass, total, squares)

        sets = [self._categories(logits, presence), regions_of(presence[:, 0], self.regions)]
        if self.bins:
            shift, factor = (
                ops.reshape(x + ops.zeros_like(total), (-1, self.projection_dim, 1))
                for x in (centre, scale)
            )
            standardised = ops.transpose((points - shift) * factor, (0, 2, 1))
            sets.append(self.histogram([standardised, presence[:, 0]]))
        mean = (total - mass * centre) * scale / (mass + self.least_variance)
        return [[by_panel(x) for x in sets], [self._relative(mass), self._relative(mean)]]

    def _context_scale(self, mass: Tensor, total: Tensor, squares: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the mean of the context's points, and 1 over their standard deviation."""
        mass, total, squares = (
            ops.sum(x[:, :8], axis=1, keepdims=True) for x in (mass, total, squares)
        )
        mass += self.least_variance
        variance = ops.relu(squares / mass - ops.square(total / mass))
        return total / mass, ops.rsqrt(variance + self.least_variance)

    def _categories(self, logits: Tensor, presence: Tensor) -> Tensor:
        # On a CPU, `softmax` along an inner axis takes several times as long as this.
        odds = ops.exp(ops.clip(logits, -20.0, 20.0))
        votes = odds * (presence / ops.sum(odds, axis=1, keepdims=True))
        return ops.tanh(2 * ops.sum(votes, axis=-1))

    def _relative(self, values: Tensor) -> Tensor:
        centred = values - ops.mean(values[:, :8], axis=1, keepdims=True)
        variance = ops.mean(ops.square(centred[:, :8]), axis=1, keepdims=True)
        standardised = centred * ops.rsqrt(variance + self.least_variance)
        return ops.clip(standardised, -self.limit, self.limit)

    def compute_output_spec(self, inputs: Tensor) -> Any:
        sets = (self.categories, self.regions**2, self.bins**self.projection_dim)
        return [
            [keras.KerasTensor((*inputs.shape[:2], self.heads, x)) for x in widths if x]
            for widths in (sets, (1, self.projection_dim))
        ]


@register
class PairHead(BaseLayer):
    """Tells from the heads' sets and numbers in which attributes two panels differ.

    So attribute labels teach the heads directly, before the judge can.

    Args:
        attributes: How many there are. The heads take them in turn.
        floor: Is added to a squared distance before its logarithm is taken.

    Call arguments:
        sets: A list of `(batch, panels, heads, things)`.
        numbers: Likewise.

    Returns:
        A dict of float32 logits `differences` `(batch, attributes, panels, panels)`, and of
        `numbers` `(batch, attributes, panels, each)`: all those of an attribute's heads.
    """

    attributes: int = 8
    floor: float = 0.01

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        # Distances are small differences of products, so they are float32 under every policy.
        super().__init__(*args, **{**kwargs, "dtype": "float32"})

    def build(self, sets_shape: Any, numbers_shape: Any) -> None:
        shape = (len(sets_shape) + len(numbers_shape), sets_shape[0][2], 1, 1)
        self.kernel = self.add_weight(shape, keras.initializers.Constant(0.2), name="kernel")
        self.bias = self.add_weight(shape[1:], "zeros", name="bias")

    def call(self, sets: Sequence[Tensor], numbers: Sequence[Tensor]) -> dict[str, Tensor]:
        logits, panels = self.bias, ops.shape(sets[0])[1]
        for kind, values in enumerate([*sets, *numbers]):
            values = ops.transpose(values, (0, 2, 1, 3))
            products = ops.matmul(values, ops.swapaxes(values, 2, 3))
            squares = ops.sum(ops.square(values), axis=-1)
            distances = ops.relu(squares[..., None] + squares[:, :, None] - 2 * products)
            logits += self.kernel[kind] * ops.log(distances + self.floor)
        namesakes = sets[0].shape[2] // self.attributes
        logits = ops.reshape(logits, (-1, namesakes, self.attributes, panels, panels))
        joined = ops.concatenate(ops.split(ops.concatenate(numbers, -1), namesakes, axis=2), -1)
        return {"differences": ops.logsumexp(logits, axis=1), "numbers": ops.swapaxes(joined, 1, 2)}

    def compute_output_spec(self, sets: Sequence[Tensor], numbers: Sequence[Tensor]) -> Any:
        batch, panels, heads, _ = sets[0].shape
        each = heads // self.attributes * sum(x.shape[-1] for x in numbers)
        widths = {"differences": panels, "numbers": each}
        return {x: keras.KerasTensor((batch, self.attributes, panels, widths[x])) for x in widths}
