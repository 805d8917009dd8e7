"""What a step computes, from scenes to new weights. Every backend compiles this one program."""

from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops
from numpy.typing import ArrayLike

from training.common import hashing
from training.loop.examples import Arrays, CallExamples, StepExamples
from training.loop.optimization import FlatOptimizer, flatten, next_loss_scale, unflatten
from training.loop.tally import batch_sums
from training.runs.config import RunConfig
from training.tasks.task import Measures, Task

#: Keeps a replica's seeds clear of those of other layers, which users often number in a row.
_SEED_STRIDE = 100_003

Tensor = Any
#: A backend's way to differentiate. Given `f(weights) -> (scalar, rest)` and a list of weights,
#: it returns the scalar's gradients and `rest`.
Differentiate = Callable[[Callable[[list[Tensor]], Any], list[Tensor]], tuple[list[Tensor], Any]]


class State(NamedTuple):
    """The tensors that one step hands to the next.

    Attributes:
        weights: All trainable weights, as one vector.
        slots: The optimizer's vectors of the same length.
        non_trainable: Running statistics, and the states of dropout.
        updates: How many updates were made. A step that overflows in float16 makes none.
        loss_scale: The factor on a float16 loss, and the steps since the last overflow.
    """

    weights: Any
    slots: list[Any]
    non_trainable: list[Any]
    updates: Any
    loss_scale: Any


class StepInputs(NamedTuple):
    """What the host says for one call of several steps.

    Attributes:
        seed: The run's.
        first_step: The number of the call's first step.
        count: How many steps to make.
        rates: Their learning rates, padded to the most steps that a call can make.
        mixture: Each category's share.
        factors: A curriculum's factor on the loss of each of the batch's examples, or None.
    """

    seed: Tensor
    first_step: Tensor
    count: Tensor
    rates: Tensor
    mixture: Tensor
    factors: Tensor | None = None

    @classmethod
    def of(
        cls, seed: int, first_step: int, count: int, rates: ArrayLike, mixture: ArrayLike
    ) -> "StepInputs":
        """Makes arrays of all, since a backend would compile anew for each Python number."""
        numbers = [np.array(number, np.int32) for number in (seed, first_step, count)]
        return cls(*numbers, *[np.array(values, np.float32) for values in (rates, mixture)])


class Program:
    """Pure functions in `keras.ops`. The model lends its structure, and keeps its own values.

    A step is `compute_gradients` on each replica, the sum of those vectors, and `update`.

    Attributes:
        shapes: Those of the trainable weights.
        scales_loss: Whether the model computes in float16. bfloat16 has float32's range.
        record_size: The length of what `update` records of a step: the sums of a `Tally`, whether
            the gradient was finite, and the loss scale.
    """

    def __init__(
        self,
        task: Task,
        model: keras.Model,
        config: RunConfig,
        replicas: int,
        differentiate: Differentiate,
    ) -> None:
        self._task, self._model, self._settings = task, model, config.settings
        self._replicas, self._replica_batch = replicas, config.batch_size // replicas
        self._differentiate = differentiate
        self.shapes = [tuple(variable.shape) for variable in model.trainable_variables]
        self._sums_shape = (1 + len(Measures._fields), 1 + len(task.categories))
        self._statistics = [
            index
            for index, variable in enumerate(model.non_trainable_variables)
            if keras.backend.is_float_dtype(variable.dtype) and replicas > 1
        ]
        self.optimizer = FlatOptimizer(config.settings, self.shapes)
        self.scales_loss = model.compute_dtype == "float16"
        self.record_size = self._sums_shape[0] * self._sums_shape[1] + 2

    def step(
        self, state: State, examples: CallExamples, step_inputs: StepInputs, turn: Tensor
    ) -> tuple[State, Tensor]:
        """Makes the call's step number `turn`, where there is only one replica."""
        parts, non_trainable = self.compute_gradients(
            state, examples.of_step(turn), step_inputs, turn, replica=0
        )
        return self.update(
            state._replace(non_trainable=non_trainable), parts, step_inputs.rates[turn]
        )

    def compute_gradients(
        self,
        state: State,
        examples: StepExamples,
        step_inputs: StepInputs,
        turn: Tensor,
        replica: int,
    ) -> tuple[list[Tensor], list[Tensor]]:
        """Runs one replica's part of a batch forward and backward.

        Returns:
            What the replicas are to add up: the gradient, the tally's sums, and the change in each
            running statistic. And the non-trainable variables, with those statistics unchanged.
        """
        batch = self._training_batch(examples, step_inputs, turn, replica)
        factors = 1.0 if step_inputs.factors is None else step_inputs.factors[self._rows(replica)]
        scale = state.loss_scale[0] if self.scales_loss else 1.0
        own = self._with_seeds_moved(state.non_trainable, replica)

        def objective(weights: list[Tensor]) -> tuple[Tensor, Any]:
            outputs, non_trainable, penalties = self._call(weights, own, batch.inputs, True)
            labels = {**batch.labels, "membership": batch.membership}
            measures = self._task.measure(outputs, labels)
            total = ops.mean(measures.objective * factors)
            total = sum((ops.cast(penalty, "float32") for penalty in penalties), total)
            return total * (scale / self._replicas), (ops.stack(list(measures)), non_trainable)

        weights = unflatten(state.weights, self.shapes)
        gradients, (measures, non_trainable) = self._differentiate(objective, weights)
        non_trainable = self._with_seeds_moved(non_trainable, -replica)
        parts = [flatten(gradients), batch_sums(measures, batch.membership)]
        for index in self._statistics:
            # Changes are averaged, not values, so that a frozen weight stays exactly as it is.
            parts.append((non_trainable[index] - state.non_trainable[index]) / self._replicas)
            non_trainable[index] = state.non_trainable[index]
        return parts, non_trainable

    def update(self, state: State, parts: list[Tensor], rate: Tensor) -> tuple[State, Tensor]:
        """Clips and applies the whole batch's gradient, unless it is not finite."""
        gradient, sums, *changes = parts
        if self.scales_loss:
            gradient /= state.loss_scale[0]
        if self._settings.weight_decay and self._settings.optimizer != "muon":
            gradient += self._settings.weight_decay * state.weights
        norm = ops.sqrt(ops.sum(ops.square(gradient)))
        if limit := self._settings.clip_norm:
            gradient *= limit / ops.maximum(norm, limit)

        finite, before = ops.isfinite(norm), [state.weights, *state.slots]
        after = self.optimizer.apply(before, gradient, state.updates, rate)
        after[0] = self._constrained(after[0])
        weights, *slots = (ops.where(finite, *pair) for pair in zip(after, before, strict=True))
        non_trainable = list(state.non_trainable)
        for index, change in zip(self._statistics, changes, strict=True):
            non_trainable[index] += change
        scale = state.loss_scale
        if self.scales_loss:
            scale = next_loss_scale(scale, finite)

        updates = state.updates + ops.cast(finite, state.updates.dtype)
        record = flatten([sums, ops.cast(finite, "float32"), scale[0]])
        return State(weights, slots, non_trainable, updates, scale), record

    def evaluate(
        self, state: State, examples: Any, step_inputs: StepInputs | None, replica: int
    ) -> dict[str, Tensor]:
        """Measures held-out `Arrays` in inference, with the logits if the model is calibrated.

        With `step_inputs` it measures the first batch of a call's `CallExamples`, for a curriculum.
        """
        if step_inputs is None:
            inputs, labels = self._task.prepare(dict(examples.inputs), dict(examples.labels), None)
            membership = ops.cast(examples.membership, "float32")
        else:
            first = examples.of_step(0)
            inputs, labels, membership = self._training_batch(first, step_inputs, 0, replica)
        weights = unflatten(state.weights, self.shapes)
        outputs, _, _ = self._call(weights, state.non_trainable, inputs, False)
        measures = self._task.measure(outputs, {**labels, "membership": membership})
        found = {"measures": ops.stack(list(measures), axis=1), "membership": membership}
        if step_inputs is None and self._task.calibrates(self._model):
            found |= {"logits": self._task.logits(outputs, labels), "answers": labels["answers"]}
        return found

    def _with_seeds_moved(self, non_trainable: list[Tensor], replica: int) -> list[Tensor]:
        """Gives each replica its own dropout masks, from the one state that all of them keep."""
        pairs = zip(self._model.non_trainable_variables, non_trainable, strict=True)
        return [
            value + np.array([replica * _SEED_STRIDE, 0], variable.dtype)
            if replica and variable.name == "seed_generator_state"
            else value
            for variable, value in pairs
        ]

    def _rows(self, replica: int) -> slice:
        return slice(replica * self._replica_batch, (replica + 1) * self._replica_batch)

    def _training_batch(
        self, examples: StepExamples, step_inputs: StepInputs, turn: Tensor, replica: int
    ) -> Arrays:
        """An example's key comes from its row in the whole batch, whichever replica holds it."""
        rows = self._rows(replica)
        step_key = hashing.derive(step_inputs.seed, step_inputs.first_step + turn)
        keys = hashing.derive(step_key, ops.arange(rows.start, rows.stop, dtype="int32"))
        batch = examples.batch(hashing.derive(keys, 0), step_inputs.mixture)
        inputs, labels = self._task.prepare(
            dict(batch.inputs), dict(batch.labels), hashing.derive(keys, 1)
        )
        membership = ops.cast(batch.membership, "float32")
        if "counted" in labels:
            membership *= ops.cast(labels["counted"], "float32")[:, None]
        return Arrays(inputs, labels, membership)

    def _call(
        self, weights: list[Tensor], non_trainable: list[Tensor], inputs: Any, training: bool
    ) -> tuple[Any, list[Tensor], list[Tensor]]:
        outputs, non_trainable, penalties = self._model.stateless_call(
            weights, non_trainable, inputs, training=training, return_losses=True
        )
        outputs = keras.tree.map_structure(lambda output: ops.cast(output, "float32"), outputs)
        return outputs, list(non_trainable), penalties

    def _constrained(self, weights: Tensor) -> Tensor:
        constraints = [variable.constraint for variable in self._model.trainable_variables]
        if not any(constraints):
            return weights
        pairs = zip(constraints, unflatten(weights, self.shapes), strict=True)
        return flatten([constraint(value) if constraint else value for constraint, value in pairs])
