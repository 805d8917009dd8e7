"""What this package's layers share: their config, weight settings, and small helpers."""

import inspect
from typing import Any

import keras
import numpy as np
from keras import ops

Tensor = Any

register = keras.saving.register_keras_serializable(package="keras_relational")


def fresh(initializer: Any, seed_offset: int = 0) -> Any:
    """Copies an initializer, since one instance gives the same values at every call.

    A seeded one keeps its seed, plus `seed_offset`. A plain function is returned as it is.
    """
    if not isinstance(initializer, keras.Initializer):
        return initializer
    config = initializer.get_config()
    if isinstance(config.get("seed"), int):
        config["seed"] += seed_offset
    return type(initializer).from_config(config)


def built(layer: keras.layers.Layer, *shape: int | None) -> Any:
    """Builds a sublayer for batches of inputs of this shape, and returns it."""
    layer.build((None, *shape))
    return layer


def constant(values: np.ndarray, like: Tensor) -> Tensor:
    """Returns NumPy values as a tensor of `like`'s dtype. The torch backend cannot mix the two."""
    return ops.cast(ops.convert_to_tensor(np.asarray(values, "float32")), like.dtype)


class BaseLayer(keras.layers.Layer):
    """A layer whose config holds every argument of `__init__` that is also an attribute.

    Keras's automatic config leaves out those at their defaults, so a changed default would change
    every saved model.
    """

    def get_config(self) -> dict[str, Any]:
        names = (name for cls in reversed(type(self).__mro__) for name in _arguments(cls))
        own = {x: _serialized(x, getattr(self, x)) for x in names if hasattr(self, x)}
        return {**super().get_config(), **own}


def _arguments(cls: type) -> list[str]:
    """Names the arguments of a class's own `__init__`. A user's subclass saves its own itself."""
    if "__init__" not in vars(cls) or not cls.__module__.startswith("keras_relational."):
        return []
    spec = inspect.getfullargspec(vars(cls)["__init__"])
    return [*spec.args[1:], *spec.kwonlyargs]


def _serialized(name: str, value: Any) -> Any:
    if name == "activation":
        return keras.activations.serialize(value)
    if name.endswith(("_initializer", "_regularizer", "_constraint")):
        return keras.saving.serialize_keras_object(value)
    return value.get_config() if hasattr(value, "get_config") else value


class WeightedLayer(BaseLayer):
    """A layer that takes `Dense`'s weight settings and applies them to all its weights."""

    def __init__(
        self,
        *,
        kernel_initializer: Any = "glorot_uniform",
        bias_initializer: Any = "zeros",
        kernel_regularizer: Any = None,
        bias_regularizer: Any = None,
        kernel_constraint: Any = None,
        bias_constraint: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.kernel_initializer = keras.initializers.get(kernel_initializer)
        self.bias_initializer = keras.initializers.get(bias_initializer)
        self.kernel_regularizer = keras.regularizers.get(kernel_regularizer)
        self.bias_regularizer = keras.regularizers.get(bias_regularizer)
        self.kernel_constraint = keras.constraints.get(kernel_constraint)
        self.bias_constraint = keras.constraints.get(bias_constraint)

    def _sublayer_settings(self, name: str) -> dict[str, Any]:
        return {
            "name": name,
            "dtype": self.dtype_policy,
            "kernel_initializer": fresh(self.kernel_initializer),
            "bias_initializer": fresh(self.bias_initializer),
            "kernel_regularizer": self.kernel_regularizer,
            "bias_regularizer": self.bias_regularizer,
            "kernel_constraint": self.kernel_constraint,
            "bias_constraint": self.bias_constraint,
        }
