"""The Multi-Layer Relation Network (Jahrens and Martinetz, 2020)."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_relational.layers import PairwiseRelation, PanelEncoder, checks
from keras_relational.layers.base import Tensor, WeightedLayer, register
from keras_relational.models.perception import perceive, perceive_compactly, score_each

#: The weight of the mean square of the pooled vectors, and of the scores, in the loss.
_ACTIVITY = 2e-3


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
        features = checks.puzzle_features(*checks.input_list(input_shape, "context", "candidates"))
        self.relations = []
        for index, units in enumerate(self.widths):
            relation = PairwiseRelation(
                units,
                self.activation,
                pooling=self.pooling,
                per_object=index < len(self.widths) - 1,
                **self._sublayer_settings(f"relation_{index}"),
            )
            relation.build((None, 9, features))
            self.relations.append(relation)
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


def build(
    size: str, rule_bits: int, attribute_bits: int, latents: int | None = None
) -> keras.Model:
    """See `keras_relational.models.build`."""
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
