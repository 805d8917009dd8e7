"""A functional model whose input `context_count` may be left out."""

from collections.abc import Mapping
from typing import Any

import keras
from keras import ops

from keras_relational.layers.base import register
from keras_relational.models.general.grid import PANEL_IN_CELL


@register
class GeneralSolver(keras.Model):
    """Is made as any functional model is. Without `context_count`, every context panel is real."""

    def __call__(self, inputs: Mapping[str, Any], *args: Any, **kwargs: Any) -> Any:
        return super().__call__(_with_count(inputs), *args, **kwargs)

    def call(self, inputs: Mapping[str, Any], training: Any = None, mask: Any = None) -> Any:
        """Adds the count too, since `stateless_call` comes here directly."""
        return super().call(_with_count(inputs), training, mask)


def _with_count(inputs: Mapping[str, Any]) -> Mapping[str, Any]:
    if inputs.get("context_count") is not None:
        return inputs
    context = inputs["context"]
    if context.shape[1] not in (None, *PANEL_IN_CELL):
        raise ValueError(
            "A context has 3, 5 or 8 panels, unless `context_count` says how many are real. "
            f"Received: context.shape={tuple(context.shape)}"
        )
    one_pixel = (0,) * (len(context.shape) - 2)
    one_for_each_panel = ops.ones_like(context[:, :, *one_pixel], dtype="int32")
    # Keras refuses a mix of arrays and tensors.
    panels = {name: ops.convert_to_tensor(inputs[name]) for name in ("context", "candidates")}
    return {**panels, "context_count": ops.sum(one_for_each_panel, axis=1)}
