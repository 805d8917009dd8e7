"""The training step on Keras's JAX backend: one device, compiled whole by XLA."""

from typing import Any

import jax
import keras
import numpy as np
from jax import numpy as jnp

from training.data.source import Batch
from training.settings import LoopSettings
from training.tasks.task import Measures, Task


class JaxStep:
    """Does what `Step` does. The model's and the optimizer's variables stay up to date."""

    def __init__(
        self,
        task: Task,
        model: keras.Model,
        optimizer: keras.optimizers.Optimizer,
        settings: LoopSettings,
    ) -> None:
        self._task, self._model, self._optimizer, self._settings = task, model, optimizer, settings
        self._variables = (
            model.trainable_variables,
            model.non_trainable_variables,
            optimizer.variables,
        )
        self._train, self._forward = jax.jit(self._update), jax.jit(self._infer)

    def shard(self, batch: Batch) -> Any:
        return jax.device_put((batch.inputs, batch.labels))

    def train(self, shards: Any, learning_rate: float) -> Measures:
        self._optimizer.learning_rate.assign(np.float32(learning_rate))
        state, measures = self._train(self._state(), *shards)
        for variables, values in zip(self._variables, state, strict=True):
            for variable, value in zip(variables, values, strict=True):
                variable.assign(value)
        return Measures(*np.asarray(measures))

    def evaluate(self, shards: Any) -> Measures:
        return Measures(*np.asarray(self._forward(self._state(), *shards)[0]))

    def logits(self, shards: Any) -> np.ndarray:
        outputs = self._forward(self._state(), *shards)[1]
        return np.asarray(outputs["logits"] if isinstance(outputs, dict) else outputs)

    def _state(self) -> list[list[Any]]:
        return [[variable.value for variable in variables] for variables in self._variables]

    def _call(self, weights: Any, others: Any, inputs: Any, training: bool) -> tuple[Any, Any, Any]:
        outputs, others, penalties = self._model.stateless_call(
            weights, others, inputs, training=training, return_losses=True
        )
        return jax.tree.map(lambda x: x.astype("float32"), outputs), others, penalties

    def _infer(self, state: Any, inputs: Any, labels: Any) -> tuple[Any, Any]:
        outputs = self._call(state[0], state[1], inputs, training=False)[0]
        return jnp.stack(self._task.measure(outputs, labels)), outputs

    def _update(self, state: Any, inputs: Any, labels: Any) -> tuple[Any, Any]:
        def objective(weights: Any) -> tuple[Any, Any]:
            outputs, others, penalties = self._call(weights, state[1], inputs, training=True)
            measures = self._task.measure(outputs, labels)
            if decay := self._settings.weight_decay:
                penalties = [*penalties, *(decay / 2 * jnp.sum(w**2) for w in weights)]
            weighted = measures.objective * labels.get("weights", 1.0)
            return sum(penalties, weighted.mean()), (others, jnp.stack(measures))

        gradients, (others, measures) = jax.grad(objective, has_aux=True)(state[0])
        if limit := self._settings.clip_norm:
            norm = jnp.sqrt(sum(jnp.sum(gradient**2) for gradient in gradients))
            gradients = [gradient * limit / jnp.maximum(norm, limit) for gradient in gradients]
        weights, slots = self._optimizer.stateless_apply(state[2], gradients, state[0])
        return [weights, others, slots], measures
