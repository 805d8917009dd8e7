"""The training step on TensorFlow: on one device, or mirrored over several."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from training.loop.backends.step import Placed, Step
from training.loop.examples import CallExamples, StepExamples
from training.loop.optimization import flatten, unflatten
from training.loop.program import Program, State, StepInputs


class Replica:
    """One device's copy of the state, and the functions that XLA may compile for it.

    Attributes:
        steps: A whole call, for a replica that trains alone.
        compute_gradients: With several replicas, a step up to the all-reduce.
        update: All that comes after it.
    """

    def __init__(self, program: Program, number: int, device: str, xla: bool) -> None:
        self._program, self._number, self.device = program, number, device
        self._variables: Any = None
        compiled = partial(tf.function, jit_compile=xla, autograph=False)
        self.steps = compiled(self._steps)
        self.compute_gradients = compiled(self._compute_gradients)
        self.update = compiled(self._update)
        self.evaluate = compiled(self._evaluate)

    def write(self, state: State) -> None:
        with tf.device(self.device):
            if self._variables is None:
                self._variables = tf.nest.map_structure(tf.Variable, state)
            else:
                _assign(self._variables, state)

    def read(self) -> State:
        return tf.nest.map_structure(tf.convert_to_tensor, self._variables)

    def _steps(self, examples: CallExamples, step_inputs: StepInputs) -> tf.Tensor:
        def step(state: State, turn: Any) -> tuple[State, tf.Tensor]:
            return self._program.step(state, examples, step_inputs, turn)

        state, records = _repeat(step, self.read(), step_inputs, self._program.record_size)
        self.write(state)
        return records

    def _compute_gradients(
        self, examples: StepExamples, step_inputs: StepInputs, turn: tf.Tensor
    ) -> tf.Tensor:
        parts, non_trainable = self._program.compute_gradients(
            self.read(), examples, step_inputs, turn, self._number
        )
        _assign(self._variables.non_trainable, non_trainable)
        self._part_shapes = [part.shape for part in parts]
        return flatten(parts)

    def _update(self, total: tf.Tensor, rate: tf.Tensor) -> tf.Tensor:
        parts = unflatten(total, self._part_shapes)
        state, record = self._program.update(self.read(), parts, rate)
        self.write(state)
        return record

    def _evaluate(self, examples: Any, step_inputs: StepInputs | None = None) -> dict[str, Any]:
        return self._program.evaluate(self.read(), examples, step_inputs, self._number)


class TensorFlowStep(Step):
    """Keeps plain variables on each device, and uses the strategy for the all-reduce alone."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        devices = self._devices
        if devices.replicas == 1:
            names = ["GPU:0" if devices.gpu else "CPU:0"]
        else:
            names = devices.strategy.extended.worker_devices
        first = devices.team.index * devices.own_replicas
        self.replicas = [
            Replica(self.program, first + index, name, devices.xla)
            for index, name in enumerate(names)
        ]
        self.mirrored_steps = tf.function(self._mirrored_steps, autograph=False)

    def set_state(self, state: State) -> None:
        for replica in self.replicas:
            replica.write(state)

    def get_state(self) -> State:
        return tf.nest.map_structure(np.array, self.replicas[0].read())

    @staticmethod
    def _differentiate(function: Callable[[list[Any]], Any], weights: list[Any]) -> Any:
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(weights)
            value, rest = function(weights)
        # A head without labels has no gradient, and an embedding has a sparse one.
        gradients = tape.gradient(value, weights, unconnected_gradients="zero")
        return [tf.convert_to_tensor(gradient) for gradient in gradients], rest

    def _put(self, arrays: Any, index: int) -> Any:
        with tf.device(self.replicas[index].device):
            return tf.nest.map_structure(lambda array: tf.identity(tf.constant(array)), arrays)

    def _train(self, examples: Placed, step_inputs: StepInputs) -> np.ndarray:
        if self._devices.replicas > 1:
            return self.mirrored_steps(examples, step_inputs).numpy()
        with tf.device(self.replicas[0].device):
            return self.replicas[0].steps(examples[0], step_inputs).numpy()

    def _mirrored_steps(self, examples: Placed, step_inputs: StepInputs) -> tf.Tensor:
        strategy = self._devices.strategy
        indices = strategy.experimental_distribute_values_from_function(
            lambda context: context.replica_id_in_sync_group % len(self.replicas)
        )

        def on_replica(index: int, turn: tf.Tensor) -> tf.Tensor:
            # Indexed out here, since XLA would compile anew for each value of an index argument.
            own, rate = examples[index].of_step(turn), tf.gather(step_inputs.rates, turn)
            vector = self.replicas[index].compute_gradients(own, step_inputs, turn)
            total = tf.distribute.get_replica_context().all_reduce("SUM", vector)
            return self.replicas[index].update(total, rate)

        def step(no_state: tuple[()], turn: Any) -> tuple[tuple[()], tf.Tensor]:
            records = strategy.run(on_replica, (indices, tf.convert_to_tensor(turn)))
            return no_state, strategy.experimental_local_results(records)[0]

        return _repeat(step, (), step_inputs, self.program.record_size)[1]

    def _evaluate(self, examples: Placed, step_inputs: StepInputs | None) -> Placed:
        """GPUs work at once, since a call returns before its device has finished."""
        results = []
        for replica, rows in zip(self.replicas, examples, strict=True):
            with tf.device(replica.device):
                results.append(replica.evaluate(rows, step_inputs))
        return results

    def _is_out_of_memory(self, error: Exception) -> bool:
        # A copy to a GPU that has no room for it fails with these words.
        failed_copy = isinstance(error, tf.errors.InternalError) and "Dst tensor" in error.message
        return failed_copy or isinstance(error, tf.errors.ResourceExhaustedError)


def _assign(variables: Any, values: Any) -> None:
    tf.nest.map_structure(lambda variable, value: variable.assign(value), variables, values)


def _repeat(
    step: Callable[[Any, Any], tuple[Any, tf.Tensor]],
    state: Any,
    step_inputs: StepInputs,
    record_size: int,
) -> tuple[Any, tf.Tensor]:
    """Makes the call's steps inside the graph. Returns the last state, and each step's record."""
    capacity = step_inputs.rates.shape[0]
    if capacity == 1:
        state, record = step(state, 0)
        return state, record[None]

    def advance(turn: tf.Tensor, state: Any, records: tf.Tensor) -> tuple[Any, ...]:
        state, record = step(state, turn)
        return turn + 1, state, tf.tensor_scatter_nd_update(records, [[turn]], [record])

    start = (0, state, tf.zeros((capacity, record_size)))
    _, state, records = tf.while_loop(
        lambda turn, *_: turn < step_inputs.count, advance, start, parallel_iterations=1
    )
    return state, records
