"""The reasoning of the deep `general`: five comparisons of a grid, and their verdict."""

from collections.abc import Sequence
from functools import partial
from math import isqrt
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_relational.layers import MLP
from keras_relational.layers.base import Tensor, constant, register
from keras_relational.models.stored import grid, judges
from keras_relational.models.stored.grid import Pair

COMPARISONS = ("features", "places", "pixels", "distances", "views")
#: Four quarter turns of a thumbnail, of its mirror image, and of it turned by an eighth.
VIEWS = 12


@register
class DeepReasoner(judges.Judging):
    """Scores each candidate, and says which rules it sees and where the candidate goes wrong.

    No result depends on another candidate.

    Args:
        comparisons: Those of `COMPARISONS` that it makes.
        feature_dim: How many of a panel's features are judged as one.
        spaces: The number of learned spaces in which distances are measured.
        space_dim: The size of each of those.
        place_side: The places along each side of a panel.
        rules: If not 0, how many kinds of rule it tells apart.
        width: The width of what each judge finds. The other widths follow from it.
        floor: The least spread or distance in the context that values are divided by.
        faint: The least ink that thumbnails are divided by.
        limit: The largest size of a value after such a division.

    Call arguments:
        features: The context's `(batch, c, width)` and the candidates' `(batch, n, width)`.
        places: Likewise.
        thumbnails: Likewise.
        context_count: int32 `(batch,)`, how many context panels are real.

    Returns:
        A dict of float32 logits: the candidates' `logits` `(batch, n)`. If it compares places,
        `faults` `(batch, n, place_side ** 2)`: where a candidate differs from the right panel.
        With `rules`, `candidate_rules` `(batch, n, 2 * rules)`: which rules the grid obeys along
        rows, and then down columns, if that candidate is right.
    """

    comparisons: Sequence[str] = COMPARISONS
    feature_dim: int = 1
    spaces: int = 24
    space_dim: int = 4
    place_side: int = 5
    rules: int = 0
    width: int = 64
    floor: float = 0.2
    faint: float = 0.002
    limit: float = 6.0
    # Small differences between panels are magnified here, so they arrive in float32.
    casts_inputs = False

    def build(self, features_shape: Any, places_shape: Any) -> None:
        features, width = features_shape[0][-1], self.width
        wide, places, head = width * 3 // 2, self.place_side**2, partial(self._add_layer, MLP)

        def line_judge(name: str, things: int, size: int, known: int, **settings: Any) -> Any:
            judge = judges.LineJudge(name=name, dtype=self.dtype_policy, **settings)
            judge.build((None, 9, things, size), (None, things, known))
            return judge

        def pair_judge(name: str, kinds: int) -> Any:
            shape, units = (None, 9, 9, kinds, 2), (2 * width, width)
            return self._add_layer(judges.PairJudge, name, shape, units, tag_units=12)

        # The tags' widths round each network's input up to a multiple of 8, which suits GPUs.
        if "features" in self.comparisons:
            size, settings = self.feature_dim, {"units": (wide, width, width), "tag_units": 11}
            self.feature_judge = line_judge(
                "feature_judge", features // size, size, 2 * size, projections=8, **settings
            )
        if "places" in self.comparisons:
            size = places_shape[0][-1] // places
            self.place_judge = line_judge(
                "place_judge", places, size, 1, projections=32, units=(wide,), tag_units=5
            )
            shape = (None, self.place_side, self.place_side, wide)
            self.place_mixer, _ = self._add_conv("mixer", shape, width, 3, activation="relu")
            self.fault_head = head("fault_head", width + 2 * width, (width // 2, 1))
        if "pixels" in self.comparisons:
            self.pixel_judge = self._network("pixel_judge", 9, (width // 2,) * 2)
        if "distances" in self.comparisons:
            self.comparator = self._comparator("comparator", features, self.spaces, self.space_dim)
            self.distance_judge = pair_judge("distance_judge", self.spaces)
        if "views" in self.comparisons:
            self.view_judge = pair_judge("view_judge", VIEWS)

        # Each comparison finds a mean and a maximum. The pixels' are half as wide as the others'.
        findings = sum(width if name == "pixels" else 2 * width for name in self.comparisons)
        self.norm = self._add_norm("norm", findings, "layer")
        self.combiner = self._network("combiner", findings, (3 * width, 2 * width))
        self.scorer = head("scorer", 4 * width, (2 * width, 1))
        if self.rules:
            self.rule_head = head("rule_head", 2 * width, (width, self.rules))

    def call(self, features: Pair, places: Pair, thumbnails: Pair, context_count: Tensor) -> Any:
        _, candidates = features
        grids = grid.Grids(context_count, candidates)
        # From here on, the first axis has one completed grid for each puzzle and candidate.
        filled, pixels = grids.filled, grids.completed(*thumbnails)
        values = grids.completed(*features)
        findings, by_place = [], None
        if "features" in self.comparisons:
            findings.append(judges.pooled(self._by_feature(values, filled)))
        if "places" in self.comparisons:
            by_place = self._by_place(grids.completed(*places), filled)
            findings.append(judges.pooled(by_place))
        if "pixels" in self.comparisons:
            findings.append(self._by_pixel(pixels, filled))
        if "distances" in self.comparisons:
            distances = self._distances(values, filled)
            findings.append(judges.pooled(self.distance_judge(distances, filled)))
        if "views" in self.comparisons:
            distances = _view_distances(grids.in_cells(thumbnails[0]), thumbnails[1], self.faint)
            findings.append(judges.pooled(self.view_judge(distances, filled)))

        readings = self.combiner(self.norm(ops.concatenate(findings, axis=-1)))
        readings = ops.reshape(readings, (-1, 2, 2 * self.width))  # (grids, 2, width)
        outputs = {"logits": self.scorer(judges.pooled(readings))}
        if self.rules:
            outputs["candidate_rules"] = self.rule_head(readings)
        if by_place is not None:
            outputs["faults"] = self._faults(by_place, ops.mean(readings, axis=1))
        count = ops.shape(candidates)[1]
        return {
            name: ops.cast(ops.reshape(outputs[name], (-1, count, *rest)), "float32")
            for name, rest in self._output_widths().items()
        }

    def _by_feature(self, values: Tensor, filled: Tensor) -> Tensor:
        standardised, mean, spread = grid.standardise(values, filled, self.floor, self.limit)
        groups = (values.shape[-1] // self.feature_dim, self.feature_dim)
        cells = ops.reshape(standardised, (-1, 9, *groups))
        summaries = [ops.reshape(x, (-1, *groups)) for x in (mean, spread)]
        return self.feature_judge(cells, ops.concatenate(summaries, axis=-1), filled)

    def _by_place(self, values: Tensor, filled: Tensor) -> Tensor:
        side = self.place_side
        cells = ops.reshape(values, (-1, 9, side**2, values.shape[-1] // side**2))
        activity = ops.mean(ops.abs(cells[:, :8]), axis=(1, 3))[:, :, None]
        judged = self.place_judge(cells, activity, filled)
        mixed = self.place_mixer(ops.reshape(judged, (-1, side, side, judged.shape[-1])))
        return ops.reshape(mixed, (-1, side**2, self.width))

    def _by_pixel(self, pixels: Tensor, filled: Tensor) -> Tensor:
        cells = judges.pixel_cells(pixels, filled, self.faint, self.limit)
        cells = ops.cast(cells, self.compute_dtype)
        judged = self.pixel_judge(ops.transpose(cells, (0, 2, 1)))
        # In the mean, a pixel counts by the most ink that any panel has there.
        ink = ops.max(cells, axis=1)[:, :, None]
        mean = ops.sum(ink * judged, axis=1) / (ops.sum(ink, axis=1) + self.faint)
        return ops.concatenate([mean, ops.max(judged, axis=1)], axis=-1)

    def _distances(self, values: Tensor, filled: Tensor) -> Tensor:
        """Returns `(grids, 9, 9, spaces, 2)`: relative to the context's mean, and plain."""
        points = self.comparator.project(values)  # (grids, 9, spaces, space_dim)
        gaps = ops.cast(self.comparator.compare(points[:, :, None], points[:, None]), "float32")
        distances = ops.mean(ops.reshape(gaps, (-1, 9, 9, self.spaces, self.space_dim)), axis=-1)
        both_given = ops.logical_and(filled[:, :8], ops.transpose(filled[:, :8], (0, 2, 1)))
        usual = grid.mean_where(
            ops.reshape(distances[:, :8, :8], (-1, 64, self.spaces)),
            ops.reshape(both_given, (-1, 64, 1)),
        )
        relative = ops.minimum(distances / (usual[:, None] + self.floor / 2), self.limit)
        return ops.stack([relative - 1, ops.tanh(distances)], axis=-1)

    def _faults(self, by_place: Tensor, verdict: Tensor) -> Tensor:
        places = ops.mean(ops.reshape(by_place, (-1, 2, *by_place.shape[1:])), axis=1)
        for_each_place = ops.zeros_like(places[:, :, :1])
        return self.fault_head(
            ops.concatenate([places, for_each_place + verdict[:, None]], axis=-1)
        )

    def _output_widths(self) -> dict[str, tuple[int, ...]]:
        widths: dict[str, tuple[int, ...]] = {"logits": ()}
        if self.rules:
            widths["candidate_rules"] = (2 * self.rules,)
        if "places" in self.comparisons:
            widths["faults"] = (self.place_side**2,)
        return widths

    def compute_output_spec(self, features: Pair, *others: Any, **named: Any) -> Any:
        leading, widths = features[1].shape[:2], self._output_widths()
        return {name: keras.KerasTensor((*leading, *rest)) for name, rest in widths.items()}


def _view_distances(cells: Tensor, candidates: Tensor, floor: float) -> Tensor:
    """Compares every cell of each completed grid with every view of every cell.

    Args:
        cells: The thumbnails in the context's cells, `(batch, 8, pixels)`.
        candidates: The candidates', `(batch, n, pixels)`.
        floor: The least ink that is divided by.

    Returns:
        `(batch * n, 9, 9, VIEWS, 2)`. The first number is how far apart a cell and a view are,
        from -1 to 1. The second is how much of the cell's ink the view covers, less 1.
    """
    panels = ops.concatenate([cells, candidates], axis=1)
    count, pixels = ops.shape(panels)[1], panels.shape[-1]
    # All panels are compared at once, so that the context is not compared again for each candidate.
    views = ops.reshape(_views(panels), (-1, count * VIEWS, pixels))
    shared = ops.matmul(panels, ops.transpose(views, (0, 2, 1))) + floor
    shared = ops.reshape(shared, (-1, count, count, VIEWS))
    # Turning keeps a thumbnail's ink, but for what an eighth turn cuts off the corners.
    own = ops.sum(ops.square(panels), axis=-1) + floor
    first, second = own[:, :, None, None], own[:, None, :, None]
    apart = ops.sqrt(ops.relu(1 - 2 * shared / (first + second)) + floor)
    pairs = ops.stack([2 * apart - 1, ops.minimum(shared / first, 3.0) - 1], axis=-1)

    last_cells = ops.arange(8, count, dtype="int32")[:, None]
    in_grid = ops.concatenate([0 * last_cells + np.arange(8, dtype="int32"), last_cells], axis=1)
    wanted = ops.reshape(in_grid[:, :, None] * count + in_grid[:, None], (-1,))  # (n * 81,)
    chosen = ops.take(ops.reshape(pairs, (-1, count * count, 2 * VIEWS)), wanted, axis=1)
    return ops.reshape(chosen, (-1, 9, 9, VIEWS, 2))


def _views(thumbnails: Tensor) -> Tensor:
    """Maps `(batch, panels, pixels)` to `(batch, panels, VIEWS * pixels)`."""
    pixels = thumbnails.shape[-1]
    places = np.arange(pixels, dtype="int32").reshape(isqrt(pixels), -1)
    both = ops.concatenate([thumbnails, _turned_an_eighth(thumbnails)], axis=-1)
    orders = [np.rot90(x, turns) for x in (places, places.T, places + pixels) for turns in range(4)]
    return ops.take(both, np.ravel(orders), axis=2)


def _turned_an_eighth(thumbnails: Tensor) -> Tensor:
    """Blends the four pixels around the point that each pixel comes from."""
    side = isqrt(thumbnails.shape[-1])
    middle = (side - 1) / 2
    y, x = np.indices((side, side)).reshape(2, -1) - middle
    source = np.stack([y + x, x - y]) / 2**0.5 + middle  # (2, pixels)
    corners = np.floor(source) + np.array([[0, 0], [0, 1], [1, 0], [1, 1]])[:, :, None]
    inside = ((corners >= 0) & (corners < side)).all(axis=1)
    weights = np.where(inside, (1 - np.abs(corners - source)).prod(axis=1), 0)  # (4, pixels)
    places = np.where(inside, corners[:, 0] * side + corners[:, 1], 0).astype("int32")
    return ops.sum(ops.take(thumbnails, places, axis=2) * constant(weights, thumbnails), axis=2)
