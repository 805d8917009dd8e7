"""Builds a user's own model for the task of sets or of sprites."""

from collections.abc import Collection

import keras

from serving.common.errors import UserError
from training.common import plugins


def own_model(
    name: str, inputs: Collection[str], output_shape: tuple[int | None, ...]
) -> keras.Model:
    """Calls the builder `MODULE:FUNCTION`, and checks that its model fits the task."""
    model = plugins.load(name)()
    given = getattr(model, "input", None) if isinstance(model, keras.Model) else None
    if not isinstance(given, dict) or set(given) != set(inputs):
        raise UserError(
            f"{name}: must return a keras.Model whose inputs are a dict of {' and '.join(inputs)}"
        )
    if model.output_shape != output_shape:
        raise UserError(
            f"{name}: its model's output has the shape {model.output_shape}; make it {output_shape}"
        )
    return model
