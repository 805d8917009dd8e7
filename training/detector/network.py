"""The detector's network, what it should answer, and how it learns."""

from typing import Any

import keras
import numpy as np
from keras import layers, ops

from serving.formats.pictures.finding.detector import CHANNELS, STRIDE
from training.loop.muon import orthogonal


def build(dtype: str = "float32") -> keras.Model:
    """Takes the detector's `features`, whose height and width are multiples of 32."""

    def conv(x: Any, width: int, stride: int = 1, size: int = 3, relu: bool = True) -> Any:
        activation = "relu" if relu else None
        return layers.Conv2D(width, size, stride, "same", activation=activation, dtype=dtype)(x)

    def block(x: Any) -> Any:
        return layers.Add(dtype=dtype)([x, conv(conv(x, x.shape[-1]), x.shape[-1], relu=False)])

    features = keras.Input((None, None, 2))
    fine = conv(conv(conv(features, 32, 4, size=6), 32), 48, 2)
    fine = conv(fine, 48)
    middle = block(conv(fine, 64, 2))
    x = block(block(conv(middle, 80, 2)))
    for skip in (middle, fine):
        x = layers.UpSampling2D(dtype=dtype)(conv(x, skip.shape[-1], size=1, relu=False))
        x = block(layers.Add(dtype=dtype)([x, skip]))
    return keras.Model(features, layers.Conv2D(CHANNELS, 1, kernel_initializer="zeros")(x))


def targets(cells: np.ndarray, side: int) -> np.ndarray:
    """Gives each place a weight, whether it is amid a cell, and that cell as seen from there."""
    places = (np.indices((side // STRIDE,) * 2)[::-1].transpose(1, 2, 0) + 0.5) * STRIDE
    cells = cells[cells[:, 2] > 0]
    if not len(cells):
        return np.broadcast_to(np.array([1, 0, 0, 0, 1, 1, 0, 0], "f4"), (*places.shape[:2], 8))
    offsets = cells[:, :2] - places[:, :, None].astype(np.float32)
    shares = abs(offsets) / np.maximum(cells[:, 2:4], 2 * STRIDE)
    distances = np.maximum(shares[..., 0], shares[..., 1])
    own, distance = cells[distances.argmin(axis=2)], distances.min(axis=2, keepdims=True)
    inside = distance < 0.3
    # Small cells cover few places, and must count as much as large ones.
    weight = np.where(inside, 32 / own[..., 3:4], distance > 0.38)
    return np.concatenate([weight, inside, own[..., :2] - places, own[..., 2:]], 2, dtype="float32")


def loss(wanted: Any, found: Any) -> Any:
    weight, inside, offset, size, role, kind = ops.split(wanted, [1, 2, 4, 6, 7], axis=-1)
    is_cell, roles, kinds, shift, scale, spread = ops.split(found, [1, 4, 8, 10, 12], axis=-1)
    # The middle's error is taken to follow a Laplace distribution, whose spread is learned too.
    error = ops.mean(ops.abs(16 * shift - offset) / size, axis=-1, keepdims=True)
    spread = 0.008 + 0.1 * ops.exp(ops.minimum(spread, 3))
    placing = error / spread + ops.log(spread / 0.008)
    sizing = 4 * ops.mean(ops.abs(scale - ops.log(size / 32)), axis=-1, keepdims=True)
    naming = sum(
        ops.sparse_categorical_crossentropy(x[..., 0], y, from_logits=True)[..., None]
        for x, y in ((role, roles), (kind, kinds))
    )
    finding = 2 * ops.binary_crossentropy(inside, is_cell, from_logits=True)
    return 10 * weight * (finding + inside * (placing + sizing + naming))


class Muon(keras.optimizers.Adam):
    """Steps inner kernels by their orthogonalised momentum. Keras's own skips convolutions."""

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        if len(variable.shape) < 4 or min(variable.shape[2:]) < 32:
            return super().update_step(gradient, variable, learning_rate)
        momentum = self._momentums[self._get_variable_index(variable)]
        self.assign(momentum, 0.92 * momentum + gradient)
        x = orthogonal(ops.reshape(gradient + 0.92 * momentum, (-1, variable.shape[-1])))
        rate = learning_rate * 0.2 * max(x.shape) ** 0.5
        return self.assign_sub(variable, rate * ops.reshape(x, variable.shape))
