"""From what a slot model has found to its outputs."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_relational.layers.base import Tensor, constant, register
from keras_relational.models.slots.families import FamilyLayer


@register
class Verdict(FamilyLayer):
    """Scores a candidate by the log probability that it breaks no attribute's rule.

    In inference an unfamiliar candidate gets a fixed low score, and an unfamiliar context
    flattens all scores. They are then divided by `temperature`, which calibration sets.

    Args:
        explains: Whether labels have tied the attributes and relations to their names.
        foreign_score: The score of a candidate that is no panel of the family.

    Call arguments:
        inputs: `[objects, known, relations, breaks]`, from the reader and the comparator.

    Returns:
        A dict of float32 tensors: the candidates' `logits`, the logits of the files'
        `rules` bits, and the probability of each `arrangement` of the family.
    """

    explains: bool = False
    foreign_score: float = -20.0
    casts_inputs = False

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
            scores = trust[:, 8:] * scores + (1 - trust[:, 8:]) * self.foreign_score
            scores = scores * ops.min(trust[:, :8], axis=1, keepdims=True)
        return {
            "logits": scores if training else scores / self.temperature,
            "rules": self._rule_bits(relations),
            "arrangement": self._arrangement(ops.sigmoid(objects[:, :8, :, 0])),
        }

    def _rule_bits(self, relations: Tensor) -> Tensor:
        """A bit's odds are the sum of the odds of all the rules that set it."""
        sets_bit = self.family.rule_words()  # (rules, bits)
        only_setters = constant(np.where(sets_bit, 0, -1e4), like=relations)
        logits = ops.reshape(relations, (-1, len(sets_bit), 1)) + only_setters
        most = ops.stop_gradient(ops.max(logits, axis=1))
        return most + ops.log(ops.sum(ops.exp(logits - most[:, None]), axis=1))

    def _arrangement(self, present: Tensor) -> Tensor:
        """Takes `(batch, 8, objects)`. The first arrangement is that with no sign of another."""
        if not self.family.arrangement_signs:
            return ops.ones_like(present[:, 0, :1])
        others = [
            ops.mean(ops.max(present[..., start:stop], axis=-1), axis=1)
            for start, stop in self.family.arrangement_signs
        ]
        first = ops.relu(1 - sum(others))
        chances = ops.stack([first, *others], axis=1)
        return chances / ops.sum(chances, axis=1, keepdims=True)

    def compute_output_spec(self, inputs: Sequence[Tensor], training: bool | None = None) -> Any:
        family, (batch, count, _) = self.family, inputs[3].shape
        widths = {"logits": count, "rules": len(family.rule_bits)}
        widths["arrangement"] = len(family.attributes)
        return {name: keras.KerasTensor((batch, width)) for name, width in widths.items()}
