"""The baselines that apply a network to pairs of panels: WReN, MLRN and MLRN-P."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_relational.layers import MLP, PairwiseRelation, PanelEncoder, ResidualMLP, checks
from keras_relational.layers.base import Tensor, WeightedLayer, register
from keras_relational.layers.grid_lines import embed_lines
from keras_relational.models import comparator
from keras_relational.models.perception import perceive, perceive_compactly, score_each

#: The weight of the mean square of the pooled vectors, and of the scores, in MLRN's loss.
_ACTIVITY = 2e-3


@register
class WildRelation(WeightedLayer):
    """Sums `g(x_i || x_j)` over the 81 ordered pairs of each completed grid.

    It maps `[context, candidates]` to `(batch, n, units[-1])`. The context's 64 pairs serve all
    candidates, and `g`'s first layer is applied to each panel once.
    """

    units: Sequence[int]

    def build(self, input_shape: Any) -> None:
        width = 2 * checks.puzzle_features(input_shape)
        self.relation = self._add_layer(MLP, "relation", width, self.units, activate_final=True)

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        (first, second), (candidate_first, candidate_second) = (
            [self.relation.partial_product(x, offset) for offset in (0, x.shape[-1])]
            for x in inputs
        )
        shared = self.relation.from_product(_crossed(first, second))
        with_candidate = [
            _crossed(candidate_first, second),
            _crossed(candidate_second, first),
            ops.expand_dims(candidate_first + candidate_second, 2),
        ]
        with_candidate = self.relation.from_product(ops.concatenate(with_candidate, axis=2))
        return ops.sum(with_candidate, axis=2) + ops.expand_dims(ops.sum(shared, axis=(1, 2)), 1)

    def compute_output_shape(self, input_shape: Any) -> checks.Shape:
        return (*input_shape[1][:2], self.units[-1])


def _crossed(a: Tensor, b: Tensor) -> Tensor:
    return ops.expand_dims(a, 2) + ops.expand_dims(b, 1)


def wren(
    size: str, rule_bits: int, attribute_bits: int, latents: int | None = None, vae: bool = False
) -> keras.Model:
    """WReN (Barrett et al., 2018). VAE-WReN (Steenbrugge et al., 2018) has another encoder."""
    name = f"{'vae_wren' if vae else 'wren'}_{size}"
    if size == "compact":
        embedded = perceive_compactly(attribute_bits, latents)
        panels = embedded.tagged(size)
        relations = WildRelation((128, 64), name="reasoner")(panels)
        # The candidates differ in 17 of the 81 pairs. Without this, the others drown them.
        relations = keras.layers.BatchNormalization(momentum=0.9, name="pooled")(relations)
        return embedded.finish(name, *score_each(relations, (128,), rule_bits))
    encoder = PanelEncoder(
        (32, 32, 32, 32),
        (256, latents or 64) if vae else (latents or 256,),
        downsample=2,
        normalization="none" if vae else "batch",
        name="encoder",
    )
    embedded = perceive(encoder, attribute_bits)
    panels = embedded.tagged(size)
    relations = WildRelation((512, 512, 512, 512), name="reasoner")(panels)
    return embedded.finish(name, *score_each(relations, (256, 256), rule_bits, dropout=0.5))


@register
class StackedRelations(WeightedLayer):
    """Applies `x_i <- sum_j g(x_i || x_j)` to each completed grid, once for each of `layers`.

    It maps `[context, candidates]` to the sum over the panels, `(batch, n, layers[-1][-1])`.
    With `pooling="mean"` every sum is a mean.
    """

    def __init__(
        self,
        layers: Sequence[Sequence[int]],
        activation: Any = "relu",
        pooling: str = "sum",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.widths = tuple(checks.positive_ints("layers", x, allow_empty=False) for x in layers)
        self.activation = keras.activations.get(activation)
        self.pooling = checks.one_of("pooling", pooling, ("sum", "mean"))

    def build(self, input_shape: Any) -> None:
        features = checks.puzzle_features(input_shape)
        self.relations = []
        for index, units in enumerate(self.widths):
            name, shape = f"relation_{index}", (None, 9, features)
            options = {"pooling": self.pooling, "per_object": index < len(self.widths) - 1}
            self.relations.append(
                self._add_layer(PairwiseRelation, name, shape, units, self.activation, **options)
            )
            features = units[-1]

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        context, candidates = inputs
        last = ops.expand_dims(candidates, 2)
        grids = ops.concatenate([ops.expand_dims(context, 1) + ops.zeros_like(last), last], axis=2)
        x = ops.reshape(grids, (-1, 9, context.shape[-1]))
        for relation in self.relations:
            x = relation(x)
        return ops.reshape(x, (-1, ops.shape(candidates)[1], self.widths[-1][-1]))

    def compute_output_shape(self, input_shape: Any) -> checks.Shape:
        return (*input_shape[1][:2], self.widths[-1][-1])

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "layers": self.widths}


def mlrn(size: str, rule_bits: int, attribute_bits: int, latents: int | None = None) -> keras.Model:
    """The Multi-Layer Relation Network (Jahrens and Martinetz, 2020)."""
    if size == "compact":
        embedded = perceive_compactly(attribute_bits, latents, magnitudes=6)
        panels = embedded.tagged(size)
        relations = StackedRelations(
            ((64,), (32,), (32,)), pooling="mean", kernel_initializer="he_uniform", name="reasoner"
        )(panels)
        relations = keras.layers.BatchNormalization(momentum=0.9, name="pooled")(relations)
        return embedded.finish("mlrn_compact", *score_each(relations, (128,), rule_bits))
    encoder = PanelEncoder(
        (32, 32, 32, 32),
        (latents or 247,),
        downsample=2,
        magnitudes=20,
        activation="leaky_relu",
        name="encoder",
    )
    embedded = perceive(encoder, attribute_bits)
    panels = embedded.tagged(size)
    relations = StackedRelations(
        ((512, 512, 512, 256), (256, 256, 256), (256, 256, 256)), "leaky_relu", name="reasoner"
    )(panels)
    relations = keras.layers.ActivityRegularization(l2=_ACTIVITY / (8 * 256))(relations)
    logits, rules = score_each(relations, (256, 256), rule_bits, activation="leaky_relu")
    logits = keras.layers.ActivityRegularization(l2=_ACTIVITY / 8)(logits)
    return embedded.finish("mlrn_paper", logits, rules)


@register
class RowColumnRelation(WeightedLayer):
    """`RowColumnComparator` with a network on `a || b` in the place of each comparator.

    It maps `[context, candidates]` to the scores `(batch, n)` and the sum of the four complete
    lines' embeddings.
    """

    pair_units: Sequence[int]
    line_units: Sequence[int]

    def build(self, input_shape: Any) -> None:
        pair, lines = 2 * checks.puzzle_features(input_shape), 6 * self.pair_units[-1]
        self.pair_relation = self._add_layer(ResidualMLP, "pairs", pair, self.pair_units)
        self.line_relation = self._add_layer(MLP, "lines", lines, (*self.line_units, 1))

    def call(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        complete, completed = embed_lines(self.pair_relation.on_parts, inputs, self.pair_units[-1:])
        # (batch, candidate, direction, other line, width)
        of_context = ops.reshape(complete, (-1, 1, 2, 2, complete.shape[-1]))
        scores = self.line_relation.on_parts(ops.expand_dims(completed, 3), of_context)
        return [ops.sum(scores, axis=(2, 3, 4)), ops.sum(complete, axis=1)]

    def compute_output_shape(self, input_shape: Any) -> list[checks.Shape]:
        batch, count, _ = input_shape[1]
        return [(batch, count), (batch, 3 * self.pair_units[-1])]


def mlrn_p(
    size: str, rule_bits: int, attribute_bits: int, latents: int | None = None
) -> keras.Model:
    """The comparators paper's own baseline (Appendix E): its model without comparators."""
    embedded = comparator.embed(size, attribute_bits, latents)
    pair_units, line_units = comparator.DENSE_UNITS[size]
    panels = embedded.tagged(size)
    logits, lines = RowColumnRelation(pair_units, line_units, name="reasoner")(panels)
    rules = MLP((*line_units, rule_bits), name="rule_head")(lines) if rule_bits else None
    return embedded.finish(f"mlrn_p_{size}", logits, rules)
