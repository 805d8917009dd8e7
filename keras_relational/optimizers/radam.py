"""Rectified Adam."""

import math
from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_relational.layers import checks
from keras_relational.layers.base import Tensor, register


@register
class RAdam(keras.optimizers.Optimizer):
    """Adam with its early variance rectified, which replaces a warm-up.

    Algorithm 2 of Liu et al., "On the Variance of the Adaptive Learning Rate and Beyond".
    With `rho_inf = 2 / (1 - beta_2) - 1` and `rho = rho_inf - 2 t beta_2^t / (1 - beta_2^t)`,
    step `t` is Adam's times

        sqrt((rho - 4) (rho - 2) rho_inf / ((rho_inf - 4) (rho_inf - 2) rho))

    once `rho > 4`. Until then, for four steps by default, it is a plain momentum step that
    grows with the gradient: pass `global_clipnorm` if gradients can start out large.

    Args:
        learning_rate: A float, or a `LearningRateSchedule`.
        beta_1: The decay of the mean gradient.
        beta_2: The decay of the mean squared gradient.
        epsilon: Added to the root of the bias-corrected mean squared gradient.
        **kwargs: The arguments of `keras.optimizers.Optimizer`, such as `weight_decay`.

    Example:

    >>> model = keras.Sequential([keras.layers.Dense(1)])
    >>> model.compile(optimizer=RAdam(1e-3), loss="mse")
    """

    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        if not (0 <= beta_1 < 1 and 0 < beta_2 < 1):
            rule = "`beta_1` must be in [0, 1) and `beta_2` in (0, 1)."
            raise checks.invalid(rule, beta_1=beta_1, beta_2=beta_2)
        self.beta_1 = beta_1
        self.beta_2 = beta_2
        self.epsilon = epsilon

    def build(self, variables: Sequence[keras.Variable]) -> None:
        if self.built:
            return
        super().build(variables)
        self._momentums, self._velocities = self.add_optimizer_variables(
            variables, ["momentum", "velocity"]
        )

    def update_step(self, gradient: Tensor, variable: keras.Variable, learning_rate: Any) -> None:
        index = self._get_variable_index(variable)
        momentum, velocity = self._momentums[index], self._velocities[index]
        gradient = ops.cast(gradient, variable.dtype)
        self.assign_add(momentum, ops.subtract(gradient, momentum) * (1 - self.beta_1))
        self.assign_add(velocity, ops.subtract(ops.square(gradient), velocity) * (1 - self.beta_2))

        step = ops.cast(self.iterations + 1, variable.dtype)
        rate = ops.cast(learning_rate, variable.dtype) / (1 - ops.power(self.beta_1, step))
        # rho is a small difference of large numbers, so 1 - beta_2^t needs expm1's precision.
        seen = -ops.expm1(step * math.log(self.beta_2))
        rho_inf = 2 / (1 - self.beta_2) - 1
        rho = rho_inf - 2 * step * (1 - seen) / seen
        rectified = rho > 4
        ratio = (rho - 4) * (rho - 2) * rho_inf / ((rho_inf - 4) * (rho_inf - 2) * rho)
        rate *= ops.sqrt(ops.where(rectified, ratio, 1))
        # Choosing between scalars keeps the work on whole weights the same as Adam's.
        scale = ops.where(rectified, ops.rsqrt(seen), 0)
        offset = ops.cast(ops.where(rectified, self.epsilon, 1.0), variable.dtype)
        self.assign_sub(variable, momentum * rate / (ops.sqrt(velocity) * scale + offset))

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "beta_1": self.beta_1,
            "beta_2": self.beta_2,
            "epsilon": self.epsilon,
        }
