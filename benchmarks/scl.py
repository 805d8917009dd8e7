"""The Scattering Compositional Learner (Wu et al., 2020), at the sizes of its authors' code.

Train it as `--model benchmarks.scl:student`.
"""

from collections.abc import Sequence
from typing import Any

import keras
from keras import layers, ops

from keras_relational.layers import MLP
from keras_relational.layers.base import Tensor

_SIDE, _CHANNELS, _RUNS, _FEATURES, _EXPERTS = 160, 32, 10, 80, 5


def _encoder() -> keras.Model:
    x = panel = keras.Input((_SIDE, _SIDE, 1))
    for filters in (16, 16, 32, _CHANNELS):
        x = layers.Conv2D(filters, 3, strides=2, padding="same")(x)
        x = ops.relu(layers.BatchNormalization(momentum=0.9)(x))
    x = layers.Permute((2, 1))(layers.Reshape((-1, _CHANNELS))(x))
    x = layers.Dense(_FEATURES, "relu")(x)  # each channel's 100 places
    x = layers.Permute((2, 1, 3))(layers.Reshape((_CHANNELS, _RUNS, -1))(x))
    x = layers.Flatten()(MLP((128, _FEATURES // _RUNS))(layers.Reshape((_RUNS, -1))(x)))
    return keras.Model(panel, x + MLP((_FEATURES, _FEATURES), normalization="layer")(x))


@keras.saving.register_keras_serializable("benchmarks")
class Scattering(layers.Layer):
    """Maps `[context, candidates]`, 8 panels each, to the candidates' logits."""

    def build(self, input_shape: Any) -> None:
        self.encoder, self.scorer = _encoder(), MLP((128, 1))
        self.experts = [MLP((64, 32, 1)) for _ in range(_EXPERTS)]
        self.scorer.build((None, _FEATURES * _EXPERTS))
        for expert in self.experts:
            expert.build((None, 9))

    def call(self, inputs: Sequence[Tensor], training: bool | None = None) -> Tensor:
        pixels = ops.cast(ops.concatenate(inputs, axis=1), self.compute_dtype) / 255
        features = self.encoder(ops.reshape(pixels, (-1, _SIDE, _SIDE, 1)), training=training)
        features = ops.reshape(features, (-1, 16, _FEATURES))
        context = ops.repeat(ops.transpose(features[:, :8], (0, 2, 1))[:, None], 8, axis=1)
        grids = ops.concatenate([context, features[:, 8:, :, None]], axis=-1)
        judged = ops.softmax(ops.concatenate([expert(grids) for expert in self.experts], axis=-1))
        return self.scorer(ops.reshape(judged, (-1, 8, _FEATURES * _EXPERTS)))[:, :, 0]

    def compute_output_spec(self, inputs: Sequence[Tensor], training: bool | None = None) -> Any:
        return keras.KerasTensor(inputs[1].shape[:2], self.compute_dtype)


def student(bits: dict[str, int]) -> keras.Model:
    inputs = {
        name: keras.Input((8, _SIDE, _SIDE), dtype="uint8", name=name)
        for name in ("context", "candidates")
    }
    return keras.Model(inputs, Scattering()(list(inputs.values())), name="scl")
