"""Muon (Jordan et al., 2024): momentum whose step on a weight matrix is made orthogonal."""

import math
from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

#: A kernel with a shorter side, such as a model's last, does better under Adam.
_LEAST_SIDE = 16
#: The published polynomial, five rounds of which bring every singular value near 1.
_NEWTON_SCHULZ, _ROUNDS = (3.4445, -4.775, 2.0315), 5
#: The root mean square of Adam's usual step, so that one learning rate serves both.
_ADAMS_SIZE = 0.2


def matrix_shape(shape: Sequence[int]) -> tuple[int, ...]:
    """Returns `(inputs, outputs)` for a kernel that Muon updates, or else the flattened shape."""
    sides = (math.prod(shape[:-1]), *shape[-1:])
    return sides if min(sides) >= _LEAST_SIDE else (math.prod(shape),)


class Muon(keras.optimizers.Adam):
    """Updates matrices by Muon, and all else by Adam.

    Keras's own gives the two kinds different slots, which a flat checkpoint cannot hold.

    Args:
        decay: Each step also takes this share, times the learning rate, off every matrix.
    """

    def __init__(self, *arguments: Any, decay: float = 0.0, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self._decay = decay

    def update_step(self, gradient: Any, variable: keras.Variable, learning_rate: Any) -> None:
        if len(variable.shape) != 2:
            super().update_step(gradient, variable, learning_rate)
            return
        slot = self._momentums[self._get_variable_index(variable)]
        momentum = self.beta_1 * slot + (1 - self.beta_1) * gradient
        self.assign(slot, momentum)
        direction = orthogonal(self.beta_1 * momentum + (1 - self.beta_1) * gradient)
        step = _ADAMS_SIZE * max(variable.shape) ** 0.5 * direction + self._decay * variable
        self.assign_sub(variable, ops.cast(learning_rate, variable.dtype) * step)


def orthogonal(matrix: Any) -> Any:
    """Keeps the singular vectors, and brings every singular value near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return ops.transpose(orthogonal(ops.transpose(matrix)))
    a, b, c = _NEWTON_SCHULZ
    matrix = matrix / (ops.sqrt(ops.sum(ops.square(matrix))) + 1e-7)
    for _ in range(_ROUNDS):
        gram = ops.matmul(matrix, ops.transpose(matrix))
        matrix = a * matrix + ops.matmul(b * gram + c * ops.matmul(gram, gram), matrix)
    return matrix
