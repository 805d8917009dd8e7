"""The optimizer, which updates all weights as one vector; the learning rate; the loss scale."""

import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_relational.optimizers import RAdam
from training.loop.muon import Muon, matrix_shape
from training.settings import LoopSettings

Shape = Sequence[int]

#: A float16 run's factor on the loss, and its steps since the last overflow.
FIRST_LOSS_SCALE = (2.0**15, 0.0)
#: Where gradients overflow even at this factor, scaling cannot be the cause.
LEAST_LOSS_SCALE = 2.0**-14
_MOST_LOSS_SCALE = 2.0**24
#: The steps without an overflow after which the factor doubles.
_GROWTH_STEPS = 2000
#: The part of the run over which `cooldown` takes the rate to zero.
_COOLDOWN = 0.3
_OPTIMIZERS: dict[str, Any] = {
    "radam": RAdam,
    "sgd": keras.optimizers.SGD,
    "adam": keras.optimizers.Adam,
    "muon": Muon,
    "lamb": keras.optimizers.Lamb,
}


def flatten(tensors: Sequence[Any]) -> Any:
    return ops.concatenate([ops.reshape(tensor, (-1,)) for tensor in tensors])


def unflatten(vector: Any, shapes: Sequence[Shape]) -> list[Any]:
    """Cuts a vector, or a NumPy array, back into tensors of these shapes."""
    library = np if isinstance(vector, np.ndarray) else ops
    ends = np.cumsum([math.prod(shape) for shape in shapes]).tolist()
    parts = library.split(vector, ends[:-1]) if len(shapes) > 1 else [vector]
    return [library.reshape(part, tuple(shape)) for part, shape in zip(parts, shapes, strict=True)]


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


def next_loss_scale(scale: Any, finite: Any) -> Any:
    """Dynamic loss scaling (Micikevicius et al.), after a step whose gradient was `finite` or not.

    Keras's `LossScaleOptimizer` would keep the scale inside the update. Here the gradient has to be
    true before that, to be clipped by the whole batch's norm, and all replicas skip the same steps.
    """
    factor, calm_steps = scale[0], scale[1] + 1
    keeps_counting = ops.logical_and(finite, calm_steps < _GROWTH_STEPS)
    changed = ops.where(finite, ops.minimum(factor * 2, _MOST_LOSS_SCALE), factor / 2)
    return ops.stack(
        [ops.where(keeps_counting, factor, changed), ops.where(keeps_counting, calm_steps, 0.0)]
    )
