"""The training step on Keras's JAX backend: one device, compiled whole by XLA."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import numpy as jnp

from training.loop.backends.step import Placed, Step
from training.loop.examples import CallExamples
from training.loop.program import State, StepInputs


class JaxStep(Step):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.steps = jax.jit(self._steps, donate_argnums=0)
        self._evaluation = jax.jit(partial(self.program.evaluate, replica=0))

    def set_state(self, state: State) -> None:
        # These are copies, since each call writes the next state over the last.
        self._state = jax.tree.map(jnp.array, state)

    def get_state(self) -> State:
        return jax.tree.map(np.array, self._state)

    @staticmethod
    def _differentiate(function: Callable[[list[Any]], Any], weights: list[Any]) -> Any:
        return jax.grad(function, has_aux=True)(weights)

    def _put(self, arrays: Any, index: int) -> Any:
        return jax.block_until_ready(jax.device_put(arrays))

    def _steps(
        self, state: State, examples: CallExamples, step_inputs: StepInputs
    ) -> tuple[State, jax.Array]:
        def advance(turn: Any, carried: tuple[State, jax.Array]) -> tuple[State, jax.Array]:
            state, records = carried
            state, record = self.program.step(state, examples, step_inputs, turn)
            return state, records.at[turn].set(record)

        records = jnp.zeros((len(step_inputs.rates), self.program.record_size))
        if len(step_inputs.rates) == 1:
            return advance(0, (state, records))
        return jax.lax.fori_loop(0, step_inputs.count, advance, (state, records))

    def _train(self, examples: Placed, step_inputs: StepInputs) -> np.ndarray:
        self._state, records = self.steps(self._state, examples[0], step_inputs)
        return np.asarray(records)

    def _evaluate(self, examples: Placed, step_inputs: StepInputs | None) -> Placed:
        return [self._evaluation(self._state, examples[0], step_inputs)]

    def _is_out_of_memory(self, error: Exception) -> bool:
        return isinstance(error, jax.errors.JaxRuntimeError) and "RESOURCE_EXHAUSTED" in str(error)
