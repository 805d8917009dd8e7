"""What this package's layers share: their config, their sublayers and their weight settings."""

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


def normalization_layer(kind: str, **kwargs: Any) -> keras.layers.Layer:
    """Makes a normalisation layer. Batch statistics follow PyTorch, as in the papers."""
    if kind == "batch":
        return keras.layers.BatchNormalization(momentum=0.9, epsilon=1e-5, **kwargs)
    return keras.layers.LayerNormalization(epsilon=1e-5, **kwargs)


def constant(values: np.ndarray, like: Tensor) -> Tensor:
    """Returns NumPy values as a tensor of `like`'s dtype. The torch backend cannot mix the two."""
    return ops.cast(ops.convert_to_tensor(np.asarray(values, "float32")), like.dtype)


class BaseLayer(keras.layers.Layer):
    """A layer whose config holds all its arguments, and that builds its sublayers as it makes them.

    A public layer checks its arguments in `__init__`, and keeps each as an attribute. A part of a
    model only annotates them, as a dataclass does. Defaults are saved too, so that a changed one
    changes no saved model.
    """

    #: Whether inputs are cast to the compute dtype on arrival.
    casts_inputs = True

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        names = [name for cls in self._own_classes() for name in inspect.get_annotations(cls)]
        positional = dict(zip(names, args, strict=False))
        defaults = {name: getattr(type(self), name) for name in names if hasattr(type(self), name)}
        named = {name: kwargs.pop(name) for name in names if name in kwargs}
        fields = defaults | positional | named
        if len(fields) < len(names) or len(args) > len(names) or positional.keys() & named:
            raise TypeError(f"{type(self).__name__} takes {names}. Received: {args} and {named}")
        super().__init__(**kwargs if self.casts_inputs else {**kwargs, "autocast": False})
        for name, value in fields.items():
            setattr(self, name, tuple(value) if isinstance(value, list) else value)

    def get_config(self) -> dict[str, Any]:
        names = []
        for cls in self._own_classes():
            spec = inspect.getfullargspec(cls.__init__)  # type: ignore[misc]
            names += [*inspect.get_annotations(cls), *spec.args[1:], *spec.kwonlyargs]
        own = {x: _serialized(x, getattr(self, x)) for x in names if hasattr(self, x)}
        return {**super().get_config(), **own}

    def _own_classes(self) -> list[type]:
        """Leaves out a user's subclass, which saves its own arguments itself."""
        classes = reversed(type(self).__mro__)
        return [cls for cls in classes if cls.__module__.startswith("keras_relational.")]

    def _sublayer_settings(self, name: str) -> dict[str, Any]:
        return {"name": name, "dtype": self.dtype_policy}

    def _add_layer(self, kind: type, name: str, inputs: Any, *args: Any, **options: Any) -> Any:
        """Makes `kind(*args, **options)`, and builds it for an input shape or a width."""
        return _built(kind(*args, **self._sublayer_settings(name) | options), inputs)

    def _add_norm(self, name: str, inputs: Any, kind: str = "batch", **options: Any) -> Any:
        options = {"name": name, "dtype": self.dtype_policy, **options}
        return _built(normalization_layer(kind, **options), inputs)

    def _add_conv(self, name: str, shape: Any, *args: Any, **options: Any) -> tuple[Any, Any]:
        """Returns a built `Conv2D`, and the shape of its output."""
        options = {"padding": "same", "data_format": "channels_last", **options}
        layer = self._add_layer(keras.layers.Conv2D, name, shape, *args, **options)
        return layer, layer.compute_output_shape(shape)


def _built(layer: keras.layers.Layer, inputs: Any) -> keras.layers.Layer:
    layer.build(inputs if isinstance(inputs, tuple | list) else (None, inputs))
    return layer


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
        *args: Any,
        kernel_initializer: Any = "glorot_uniform",
        bias_initializer: Any = "zeros",
        kernel_regularizer: Any = None,
        bias_regularizer: Any = None,
        kernel_constraint: Any = None,
        bias_constraint: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        self.kernel_initializer = keras.initializers.get(kernel_initializer)
        self.bias_initializer = keras.initializers.get(bias_initializer)
        self.kernel_regularizer = keras.regularizers.get(kernel_regularizer)
        self.bias_regularizer = keras.regularizers.get(bias_regularizer)
        self.kernel_constraint = keras.constraints.get(kernel_constraint)
        self.bias_constraint = keras.constraints.get(bias_constraint)

    def _sublayer_settings(self, name: str) -> dict[str, Any]:
        return {
            **super()._sublayer_settings(name),
            "kernel_initializer": fresh(self.kernel_initializer),
            "bias_initializer": fresh(self.bias_initializer),
            "kernel_regularizer": self.kernel_regularizer,
            "bias_regularizer": self.bias_regularizer,
            "kernel_constraint": self.kernel_constraint,
            "bias_constraint": self.bias_constraint,
        }
