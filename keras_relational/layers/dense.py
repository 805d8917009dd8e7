"""The dense layer inside this package's layers, which stays in floating point."""

from typing import Any

import keras

from keras_relational.layers.base import register


@register
class Dense(keras.layers.Dense):
    """Keras's `Dense`, except that `model.quantize` passes over it and reports that it did.

    Rounding two objects to 8 bits would wipe out a small difference between them, and the
    relation layers read slices of their kernels directly. The class must keep its name, since
    saved files name its weights after it.
    """

    def quantize(self, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError(
            f"{self.path} is part of a keras_relational layer, which stays in floating point."
        )
