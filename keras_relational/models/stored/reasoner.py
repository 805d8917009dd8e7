"""Judges a completed grid by three comparisons, each relative to the puzzle's own context."""

from collections.abc import Sequence
from itertools import combinations
from math import isqrt
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_relational.layers import checks
from keras_relational.layers.base import Tensor, register
from keras_relational.models.stored import grid, judges
from keras_relational.models.stored.grid import Pair

_PAIRS = list(combinations(range(9), 2))
_FIRST_CELLS, _SECOND_CELLS = np.array(_PAIRS, "int32").T
#: The pairs in the order in which each of the grid's two readings meets them.
_PAIR_READINGS = np.array(
    [
        [_PAIRS.index((min(cells[i], cells[j]), max(cells[i], cells[j]))) for i, j in _PAIRS]
        for cells in grid.READINGS.tolist()
    ],
    "int32",
)
#: Thumbnails are compared as they are, mirrored left to right, and mirrored top to bottom.
_VIEWS = 3


@register
class GridReasoner(judges.Judging):
    """Describes how well each candidate completes a matrix of 2 x 2, 2 x 3 or 3 x 3 panels.

    Each completed grid is read by rows and by columns, with the same weights, in three ways:

    - Feature by feature. A feature is standardised over the context, a `LowDimComparator`
      compares its rows, and one small network, shared by all features, judges the result.
    - Pixel by pixel. One small network reads a thumbnail pixel's nine values, which can
      express a union or a difference of any drawings.
    - By the distances between all panels, as multiples of their mean in the context.

    Args:
        line_projections: How many projections of a feature's row are compared.
        tag_units: The width of the learned tag that tells the features apart.
        feature_units: The widths of the network that judges a feature.
        pixel_units: The widths of the network that judges a pixel.
        spaces: The number of learned spaces in which distances are measured.
        space_dim: The size of each of those.
        distance_units: The widths of the network that judges one kind of distance.
        units: The width of the result.
        floor: The least spread, ink or distance in the context that values are divided by.
        limit: The largest size of a value after that division.

    Call arguments:
        features: The context's `(batch, c, features)` and the candidates' `(batch, n, features)`.
        thumbnails: Likewise, with a square of pixels in reading order as the last axis.
        context_count: int32 `(batch,)`, how many context panels are real.

    Returns:
        Float tensor `(batch, n, units)`. No candidate's row depends on another candidate.
    """

    line_projections: int = 8
    tag_units: int = 4
    feature_units: Sequence[int] = (48, 32)
    pixel_units: Sequence[int] = (16, 16)
    spaces: int = 5
    space_dim: int = 4
    distance_units: Sequence[int] = (64, 16)
    units: int = 96
    floor: float = 0.01
    limit: float = 8.0
    # Small differences between panels are magnified here, so they arrive in float32.
    casts_inputs = False

    def build(self, features_shape: Any) -> None:
        features = checks.feature_count("features", features_shape[0], rank=3)
        self.tags = self.add_weight(
            (features, self.tag_units), "random_normal", autocast=False, name="tags"
        )
        self.row_comparator = self._comparator("row_comparator", 3, self.line_projections)
        self.panel_comparator = self._comparator(
            "panel_comparator", features, self.spaces, self.space_dim
        )
        # A feature's judge sees 9 values, 3 comparisons of rows, 2 marks of shape and a tag.
        seen = 9 + 3 * self.line_projections + 2 + self.tag_units
        self.feature_judge = self._network("feature_judge", seen, self.feature_units)
        self.pixel_judge = self._network("pixel_judge", 9, self.pixel_units)
        self.distance_judge = self._network("distance_judge", len(_PAIRS), self.distance_units)
        self._distance_findings = (self.spaces + _VIEWS) * self.distance_units[-1]
        findings = 2 * self.feature_units[-1] + self.pixel_units[-1] + self._distance_findings
        self.combiner = self._network("combiner", findings, (self.units,))

    def call(self, features: Pair, thumbnails: Pair, context_count: Tensor) -> Tensor:
        _, candidates = features
        grids = grid.Grids(context_count, candidates)
        # From here on, the first axis has one completed grid for each puzzle and candidate.
        filled, pixels = grids.filled, grids.completed(*thumbnails)
        values = grid.standardise(grids.completed(*features), filled, self.floor, self.limit)[0]
        findings = [
            self._by_feature(values, filled),
            self._by_pixel(pixels, filled),
            self._by_distance(values, pixels, filled),
        ]
        readings = self.combiner(ops.concatenate(findings, axis=-1))  # (grids * 2, units)
        readings = ops.reshape(readings, (-1, ops.shape(candidates)[1], 2, self.units))
        return ops.mean(readings, axis=2)

    def _by_feature(self, values: Tensor, filled: Tensor) -> Tensor:
        cells = ops.transpose(grid.both_ways(values), (0, 2, 1))  # (grids * 2, features, 9)
        gaps = judges.row_gaps(self.row_comparator, cells, filled)
        gaps = [ops.cast(gap, "float32") for gap in gaps]
        known = judges.shape_and_tags(cells, filled, self.tags)
        return judges.pooled(self.feature_judge(ops.concatenate([cells, *gaps, *known], axis=-1)))

    def _by_pixel(self, pixels: Tensor, filled: Tensor) -> Tensor:
        cells = judges.pixel_cells(pixels, filled, self.floor, self.limit)
        judged = self.pixel_judge(ops.transpose(cells, (0, 2, 1)))
        # A pixel counts by the most ink that any panel has there.
        ink = ops.max(cells, axis=1, keepdims=True)
        weights = ink / (ops.sum(ink, axis=2, keepdims=True) + self.floor)
        return ops.matmul(ops.cast(weights, judged.dtype), judged)[:, 0]

    def _by_distance(self, values: Tensor, pixels: Tensor, filled: Tensor) -> Tensor:
        first, second = _pairs_of(self.panel_comparator.project(values))
        gaps = ops.cast(self.panel_comparator.compare(first, second), "float32")
        gaps = ops.reshape(gaps, (-1, len(_PAIRS), self.spaces, self.space_dim))
        distances = ops.concatenate([ops.mean(gaps, axis=-1), _pixel_distances(pixels)], axis=-1)

        both_filled = ops.logical_and(*_pairs_of(filled))  # (grids, 36, 1)
        in_context = ops.logical_and(both_filled, _SECOND_CELLS[:, None] < 8)
        relative = distances / (grid.mean_where(distances, in_context) + self.floor)
        relative = ops.where(both_filled, ops.minimum(relative, self.limit) - 1, 0.0)
        by_kind = ops.transpose(grid.both_ways(relative, _PAIR_READINGS), (0, 2, 1))
        return ops.reshape(self.distance_judge(by_kind), (-1, self._distance_findings))

    def compute_output_spec(
        self, features: Pair, thumbnails: Pair, context_count: Tensor
    ) -> Tensor:
        return keras.KerasTensor((*features[1].shape[:2], self.units), self.compute_dtype)


def _pairs_of(cells: Tensor) -> tuple[Tensor, Tensor]:
    """Maps `(grids, 9, ...)` to the first and the second of every pair, `(grids, 36, ...)`."""
    return ops.take(cells, _FIRST_CELLS, axis=1), ops.take(cells, _SECOND_CELLS, axis=1)


def _pixel_distances(pixels: Tensor) -> Tensor:
    """Maps thumbnails `(grids, 9, pixels)` to mean differences `(grids, 36, views)`."""
    side = isqrt(pixels.shape[-1])
    places = np.arange(side**2, dtype="int32").reshape(side, side)
    mirrored = [ops.take(pixels, np.flip(places, axis).ravel(), axis=2) for axis in (1, 0)]
    first = ops.take(pixels, _FIRST_CELLS, axis=1)
    seconds = [ops.take(view, _SECOND_CELLS, axis=1) for view in (pixels, *mirrored)]
    return ops.stack([ops.mean(ops.abs(first - second), axis=-1) for second in seconds], axis=-1)
