"""The reasoning of `pyramid`: every feature's rows are compared by one small network."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_relational.layers import MLP, LowDimComparator, checks
from keras_relational.layers.base import Tensor, built, register
from keras_relational.models.perception import spread_biases
from keras_relational.models.stored.base import StoredLayer


@register
class RowJudge(StoredLayer):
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
        features = checks.puzzle_features(*checks.input_list(input_shape, "context", "candidates"))
        self.comparator = LowDimComparator(
            self.projections,
            comparison="absolute",
            projection_initializer=keras.initializers.RandomNormal(stddev=0.6),
            name="comparator",
            dtype="float32",
        )
        self.comparator.build([(None, 3)] * 2)
        widths, policy = (self.units, self.units // 2, 1), self.dtype_policy
        judge = MLP(widths, bias_initializer=spread_biases(), name="judge", dtype=policy)
        self.judge = built(judge, 9 + 2 * self.projections)
        weigher = MLP((self.units, features), name="weigher", dtype="float32")
        self.weigher = built(weigher, 2 * features)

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
        shared = self.judge.partial_product(ops.cast(known, self.compute_dtype), 0)
        own = self.judge.partial_product(ops.cast(tried, self.compute_dtype), known.shape[-1])
        judged = ops.cast(self.judge.from_product(shared + own), "float32")
        judged = ops.reshape(judged, (-1, features, count))
        weighted = self._feature_weights(context)[:, :, None] * judged
        return self.score_scale * ops.sum(weighted, axis=1)

    def _feature_weights(self, context: Tensor) -> Tensor:
        """Returns `(batch, features)` from 0 to 2, from the features' means and spreads."""
        spread = ops.sqrt(ops.var(context, axis=1) + self.least_variance)
        summary = ops.concatenate([ops.mean(context, axis=1), spread], axis=-1)
        return 2 * ops.sigmoid(self.weigher(summary))

    def compute_output_spec(self, inputs: Sequence[Tensor]) -> Any:
        return keras.KerasTensor(inputs[1].shape[:2], "float32")
