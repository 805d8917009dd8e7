"""The optimizer and the learning rate that the settings ask for."""

import math
from collections.abc import Sequence
from typing import Any

import keras

from keras_relational.optimizers import RAdam
from training.loop.flat import Shape, flatten, unflatten
from training.loop.muon import Muon, matrix_shape
from training.settings import LoopSettings

#: The part of the run over which `cooldown` takes the rate to zero.
_COOLDOWN = 0.3
_OPTIMIZERS: dict[str, Any] = {
    "radam": RAdam,
    "sgd": keras.optimizers.SGD,
    "adam": keras.optimizers.Adam,
    "muon": Muon,
    "lamb": keras.optimizers.Lamb,
}


class _Stateless:
    """Lets an optimizer run in a `StatelessScope`, which Keras's TensorFlow ones do not heed."""

    def assign(self, variable: keras.Variable, value: Any) -> None:
        variable.assign(value)

    def assign_add(self, variable: keras.Variable, value: Any) -> None:
        variable.assign(variable.value + value)

    def assign_sub(self, variable: keras.Variable, value: Any) -> None:
        variable.assign(variable.value - value)

    def _var_key(self, variable: keras.Variable) -> int:
        return id(variable)


def build_optimizer(settings: LoopSettings, stateless: bool = False) -> keras.optimizers.Optimizer:
    kind = _OPTIMIZERS[settings.optimizer]
    if stateless:
        kind = type(kind.__name__, (_Stateless, kind), {})
    if settings.optimizer == "sgd":
        return kind(settings.learning_rate, momentum=settings.momentum)
    own = {"decay": settings.weight_decay} if settings.optimizer == "muon" else {}
    return kind(settings.learning_rate, settings.momentum, settings.beta_2, epsilon=1e-8, **own)


class FlatOptimizer:
    """A Keras optimizer as a pure function of one vector that holds all the weights.

    Its arithmetic is then done once a step, and not once for every variable.

    Attributes:
        slot_count: How many vectors it keeps beside the weights, such as Adam's two moments.
    """

    def __init__(self, settings: LoopSettings, shapes: Sequence[Shape]) -> None:
        sizes = [math.prod(shape) for shape in shapes]
        # LAMB scales each variable's step by that variable's norm, so it takes them one by one.
        if settings.optimizer != "lamb":
            sizes = [sum(sizes)]
        self._parts: list[tuple[int, ...]] = [(size,) for size in sizes]
        if settings.optimizer == "muon":
            self._parts = [matrix_shape(shape) for shape in shapes]
        self._variables = [keras.Variable("zeros", shape, "float32") for shape in self._parts]
        self._optimizer = build_optimizer(settings, stateless=True)
        self._optimizer.build(self._variables)
        # After the count of updates and the rate come the slots, variable by variable.
        slots = self._optimizer.variables[2:]
        self.slot_count = len(slots) // len(self._parts)
        self._slots = [slots[kind :: self.slot_count] for kind in range(self.slot_count)]

    def apply(self, vectors: Sequence[Any], gradient: Any, updates: Any, rate: Any) -> list[Any]:
        """Returns the weights and then the slots, as `vectors` has them, after one more update."""
        groups = [self._variables, *self._slots]
        mapping = [(self._optimizer.iterations, updates)]
        for variables, vector in zip(groups, vectors, strict=True):
            mapping += zip(variables, unflatten(vector, self._parts), strict=True)
        with keras.StatelessScope(mapping) as scope:
            for part, variable in zip(unflatten(gradient, self._parts), groups[0], strict=True):
                self._optimizer.update_step(part, variable, rate)
        return [flatten([scope.get_current_value(x) for x in variables]) for variables in groups]


def learning_rate(settings: LoopSettings, fraction_done: float, epochs_done: float) -> float:
    """Returns the rate of the next step. No schedule keeps state, so a run can be lengthened."""
    rate = settings.learning_rate
    if epochs_done < settings.warmup_epochs:
        rate *= epochs_done / settings.warmup_epochs
    if settings.schedule == "cooldown":
        return rate * min(1.0, (1 - fraction_done) / _COOLDOWN)
    if settings.schedule == "cosine":
        return rate * (1 + math.cos(math.pi * fraction_done)) / 2
    if settings.schedule == "staircase":
        return rate * 0.2 ** (epochs_done // 10)
    return rate
