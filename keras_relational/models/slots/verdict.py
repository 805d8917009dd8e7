"""From what a slot model has found to its outputs."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_relational.layers.base import Tensor, register
from keras_relational.models.slots.families import FAMILIES, SECOND_COMPONENTS

#: The score of a candidate that is no panel of the family.
_FOREIGN = -20.0


@register
class Verdict(keras.layers.Layer):
    """Scores a candidate by the log probability that it breaks no attribute's rule.

    In inference an unfamiliar candidate gets a fixed low score, and an unfamiliar context
    flattens all scores. They are then divided by `temperature`, which calibration sets.

    Args:
        family: `"pgm"` or `"raven"`.
        explains: Whether labels have tied the attributes and relations to their names.

    Call arguments:
        inputs: `[objects, known, relations, breaks]`, from the reader and the comparator.

    Returns:
        A dict of float32 tensors: the candidates' `logits`, the logits of the files'
        `rules` bits, and the probability of each `arrangement` of the family.
    """

    def __init__(self, family: str, explains: bool = False, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        self.family, self.explains = family, explains

    def build(self, input_shape: Any) -> None:
        self.temperature = self.add_weight(
            (), "ones", trainable=False, autocast=False, name="temperature"
        )

    def call(self, inputs: Sequence[Tensor], training: bool | None = None) -> dict[str, Tensor]:
        objects, known, relations, breaks = (ops.cast(x, "float32") for x in inputs)
        # Softplus, written out: ONNX Runtime's own overflows.
        scores = -ops.sum(ops.relu(breaks) + ops.log(1 + ops.exp(-ops.abs(breaks))), axis=-1)
        if not training and self.explains:
            trust = ops.sigmoid(known)
            scores = trust[:, 8:] * scores + (1 - trust[:, 8:]) * _FOREIGN
            scores *= ops.min(trust[:, :8], axis=1, keepdims=True)
        words = FAMILIES[self.family].rule_words()
        rules = ops.reshape(relations, (-1, len(words), 1)) + np.float32(np.where(words, 0, -1e4))
        most = ops.stop_gradient(ops.max(rules, axis=1))
        return {
            "logits": scores if training else scores / self.temperature,
            "rules": most + ops.log(ops.sum(ops.exp(rules - most[:, None]), axis=1)),
            "arrangement": self._arrangement(ops.sigmoid(objects[:, :8, :, 0])),
        }

    def _arrangement(self, present: Tensor) -> Tensor:
        if self.family == "pgm":
            return ops.ones_like(present[:, 0, :1])
        seconds = [ops.mean(ops.max(present[..., w], axis=-1), axis=1) for w in SECOND_COMPONENTS]
        alone = ops.relu(1 - sum(seconds))
        chances = ops.stack([alone, *seconds], axis=1)
        return chances / ops.sum(chances, axis=1, keepdims=True)

    def compute_output_spec(self, inputs: Sequence[Tensor], training: bool | None = None) -> Any:
        family, (batch, count, _) = FAMILIES[self.family], inputs[3].shape
        widths = {"logits": count, "rules": len(family.rule_bits)}
        widths["arrangement"] = len(family.attributes)
        return {name: keras.KerasTensor((batch, width)) for name, width in widths.items()}

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "family": self.family, "explains": self.explains}
