"""Small networks, each shared by many things that a completed grid shows.

All take `filled`, booleans `(grids, 9, 1)` that tell which cells hold a panel. All read each grid
twice with the same weights, by rows and then by columns, and so return `grids * 2` rows.
"""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_relational.layers import MLP, LowDimComparator
from keras_relational.layers.base import Tensor, built, register
from keras_relational.models.stored.base import StoredLayer
from keras_relational.models.stored.grid import both_ways


def network(owner: keras.layers.Layer, name: str, inputs: int, units: Sequence[int]) -> MLP:
    """Makes a built network for `owner`, with every layer activated."""
    layer = MLP(
        units,
        activate_final=True,
        kernel_initializer="he_uniform",
        name=name,
        dtype=owner.dtype_policy,
    )
    return built(layer, inputs)


def comparator(
    owner: keras.layers.Layer, name: str, inputs: int, count: int, size: int = 1
) -> LowDimComparator:
    """Makes a built comparator of absolute differences for `owner`."""
    layer = LowDimComparator(count, size, "absolute", name=name, dtype=owner.dtype_policy)
    layer.build([(None, inputs)] * 2)
    return layer


def row_gaps(rows: LowDimComparator, cells: Tensor, filled: Tensor) -> list[Tensor]:
    """Compares the rows that lie along the last axis of `cells`. A missing row gives zeros."""
    top, middle, bottom = map(rows.project, ops.split(cells, 3, axis=-1))
    has_top_row = both_ways(filled)[:, 2:3]
    from_top = (rows.compare(row, top) for row in (bottom, middle))
    gaps = [ops.where(has_top_row, gap, ops.zeros_like(gap)) for gap in from_top]
    return [rows.compare(bottom, middle), *gaps]


def shape_and_tags(things: Tensor, filled: Tensor, tags: Tensor) -> list[Tensor]:
    """Gives each of `(grids * 2, things, width)` the matrix's shape, and its own tag."""
    cells = ops.cast(both_ways(filled), things.dtype)
    has_top_row, has_left_column = cells[:, 2:3], cells[:, 6:7]
    return [ops.zeros_like(things[:, :, :1]) + x for x in (has_top_row, has_left_column, tags)]


def pixel_cells(pixels: Tensor, filled: Tensor, floor: float, limit: float) -> Tensor:
    """Returns `(grids * 2, 9, pixels)`: the ink as a share of the context's darkest."""
    darkest = ops.max(pixels[:, :8], axis=(1, 2), keepdims=True)
    relative = ops.minimum(pixels / (darkest + floor), limit)
    # An empty cell is -1, since 0 is blank paper.
    return both_ways(ops.where(filled, relative, -1.0))


def twice(values: Tensor) -> Tensor:
    """Repeats each grid's values for its two readings."""
    return ops.reshape(ops.stack([values, values], axis=1), (-1, *values.shape[1:]))


def pooled(judged: Tensor) -> Tensor:
    """Returns the mean and the largest of `(rows, things, units)`, over the things."""
    return ops.concatenate([ops.mean(judged, axis=1), ops.max(judged, axis=1)], axis=-1)


class Judge(StoredLayer):
    """What the judges share.

    Args:
        units: The widths of the network.
        tag_units: The width of the learned tag that tells the judged things apart.
    """

    units: Sequence[int]
    tag_units: int

    def _build_network(self, things: int, seen: int) -> None:
        spread = keras.initializers.RandomNormal(stddev=0.3)
        self.tags = self.add_weight((things, self.tag_units), spread, name="tags")
        self.network = network(self, "network", seen + 2 + self.tag_units, self.units)

    def _judged(self, seen: Sequence[Tensor], filled: Tensor) -> Tensor:
        """Adds the matrix's shape and the tags to each `(grids * 2, things, width)` of `seen`."""
        known = shape_and_tags(seen[0], filled, self.tags)
        return self.network(ops.concatenate([*seen, *known], axis=-1))


@register
class LineJudge(Judge):
    """Judges each thing by its nine values, and by a `LowDimComparator` between its rows.

    Args:
        projections: How many projections of a row are compared.
        **kwargs: The settings of `Judge`.

    Call arguments:
        values: `(grids, 9, things, dimensions)`, with zeros in the empty cells.
        summaries: `(grids, things, width)`, what else is known of each thing.
        filled: See the module.

    Returns:
        `(grids * 2, things, units[-1])`.
    """

    projections: int

    def build(self, values_shape: Any, summaries_shape: Any) -> None:
        _, _, things, dimensions = values_shape
        self.comparator = comparator(self, "comparator", 3 * dimensions, self.projections)
        self._build_network(things, 9 * dimensions + 3 * self.projections + summaries_shape[-1])

    def call(self, values: Tensor, summaries: Tensor, filled: Tensor) -> Tensor:
        _, _, things, dimensions = values.shape
        cells = ops.transpose(both_ways(values), (0, 2, 1, 3))
        cells = ops.reshape(cells, (-1, things, 9 * dimensions))
        gaps = row_gaps(self.comparator, cells, filled)
        return self._judged([cells, *gaps, twice(summaries)], filled)


@register
class PairJudge(Judge):
    """Judges each kind of distance by its values between all pairs of cells.

    Call arguments:
        distances: `(grids, 9, 9, kinds, width)`.
        filled: See the module.

    Returns:
        `(grids * 2, kinds, units[-1])`.
    """

    def build(self, distances_shape: Any) -> None:
        *_, kinds, width = distances_shape
        self._build_network(kinds, 81 * width)

    def call(self, distances: Tensor, filled: Tensor) -> Tensor:
        *_, kinds, width = distances.shape
        both_filled = ops.logical_and(filled, ops.transpose(filled, (0, 2, 1)))[..., None]
        flat = ops.reshape(distances, (-1, 9, 9, kinds * width))
        flat = ops.where(both_filled, flat, ops.zeros_like(flat))
        squares = ops.reshape(flat, (-1, 3, 3, 3, 3, kinds * width))
        readings = ops.stack([squares, ops.transpose(squares, (0, 2, 1, 4, 3, 5))], axis=1)
        by_kind = ops.transpose(ops.reshape(readings, (-1, 81, kinds, width)), (0, 2, 1, 3))
        return self._judged([ops.reshape(by_kind, (-1, kinds, 81 * width))], filled)
