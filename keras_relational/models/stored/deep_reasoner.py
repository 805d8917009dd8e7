"""The reasoning of the deep `general`: five comparisons of a grid, and their verdict."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_relational.layers import MLP
from keras_relational.layers.base import Tensor, built, register
from keras_relational.layers.mlp import normalization_layer
from keras_relational.models.stored import grid
from keras_relational.models.stored.base import StoredLayer
from keras_relational.models.stored.judges import (
    LineJudge,
    PairJudge,
    comparator,
    network,
    pixel_cells,
    pooled,
)
from keras_relational.models.stored.views import VIEWS, view_distances

COMPARISONS = ("features", "places", "pixels", "distances", "views")


@register
class DeepReasoner(StoredLayer):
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
        features, width, policy = features_shape[0][-1], self.width, self.dtype_policy
        wide, places = width * 3 // 2, self.place_side**2

        def line_judge(name: str, things: int, size: int, known: int, **settings: Any) -> LineJudge:
            judge = LineJudge(name=name, dtype=policy, **settings)
            judge.build((None, 9, things, size), (None, things, known))
            return judge

        def pair_judge(name: str, kinds: int) -> PairJudge:
            judge = PairJudge(units=(2 * width, width), tag_units=12, name=name, dtype=policy)
            return built(judge, 9, 9, kinds, 2)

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
            mixer = keras.layers.Conv2D(
                width,
                3,
                padding="same",
                data_format="channels_last",
                activation="relu",
                name="mixer",
                dtype=policy,
            )
            self.place_mixer = built(mixer, self.place_side, self.place_side, wide)
            self.fault_head = built(
                MLP((width // 2, 1), name="fault_head", dtype=policy), width + 2 * width
            )
        if "pixels" in self.comparisons:
            self.pixel_judge = network(self, "pixel_judge", 9, (width // 2,) * 2)
        if "distances" in self.comparisons:
            self.comparator = comparator(self, "comparator", features, self.spaces, self.space_dim)
            self.distance_judge = pair_judge("distance_judge", self.spaces)
        if "views" in self.comparisons:
            self.view_judge = pair_judge("view_judge", VIEWS)

        findings = width * (2 * len(self.comparisons) - ("pixels" in self.comparisons))
        self.norm = built(normalization_layer("layer", name="norm", dtype=policy), findings)
        self.combiner = network(self, "combiner", findings, (3 * width, 2 * width))
        self.scorer = built(MLP((2 * width, 1), name="scorer", dtype=policy), 4 * width)
        if self.rules:
            self.rule_head = built(
                MLP((width, self.rules), name="rule_head", dtype=policy), 2 * width
            )

    def call(
        self,
        features: Sequence[Tensor],
        places: Sequence[Tensor],
        thumbnails: Sequence[Tensor],
        context_count: Tensor,
    ) -> dict[str, Tensor]:
        _, candidates = features
        panel_in_cell = grid.panels_in_cells(context_count)
        # From here on, the first axis has one completed grid for each puzzle and candidate.
        filled = grid.filled_cells(panel_in_cell, candidates)[:, :, None]  # (grids, 9, 1)
        values, pixels = (grid.completed(x, panel_in_cell) for x in (features, thumbnails))
        findings, by_place = [], None
        if "features" in self.comparisons:
            findings.append(pooled(self._by_feature(values, filled)))
        if "places" in self.comparisons:
            by_place = self._by_place(grid.completed(places, panel_in_cell), filled)
            findings.append(pooled(by_place))
        if "pixels" in self.comparisons:
            findings.append(self._by_pixel(pixels, filled))
        if "distances" in self.comparisons:
            findings.append(pooled(self.distance_judge(self._distances(values, filled), filled)))
        if "views" in self.comparisons:
            cells = grid.in_cells(thumbnails[0], panel_in_cell)
            distances = view_distances(cells, thumbnails[1], self.faint)
            findings.append(pooled(self.view_judge(distances, filled)))

        readings = self.combiner(self.norm(ops.concatenate(findings, axis=-1)))
        readings = ops.reshape(readings, (-1, 2, 2 * self.width))  # (grids, 2, width)
        outputs = {"logits": self.scorer(pooled(readings))}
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
        """Measures each feature from the context's mean, in units of its spread there."""
        mean = grid.mean_where(values[:, :8], filled[:, :8])
        variance = grid.mean_where(ops.square(values[:, :8] - mean), filled[:, :8])
        spread = ops.sqrt(variance + self.floor**2)
        standardised = ops.clip((values - mean) / spread, -self.limit, self.limit)
        groups = (values.shape[-1] // self.feature_dim, self.feature_dim)
        cells = ops.reshape(ops.where(filled, standardised, 0.0), (-1, 9, *groups))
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
        cells = ops.cast(pixel_cells(pixels, filled, self.faint, self.limit), self.compute_dtype)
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

    def compute_output_spec(
        self, features: Sequence[Tensor], places: Any, thumbnails: Any, context_count: Tensor
    ) -> Any:
        leading = features[1].shape[:2]
        return {
            name: keras.KerasTensor((*leading, *x)) for name, x in self._output_widths().items()
        }
