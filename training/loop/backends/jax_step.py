"""The training step on Keras's JAX backend: one device, compiled whole by XLA."""

from typing import Any

import jax
import keras
import numpy as np
from jax import numpy as jnp

from training.data.source import Batch
from training.loop.backends.loss_scale import loss_scale_for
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
        self.loss_scale = loss_scale_for(model)
        self._train, self._forward = jax.jit(self._update), jax.jit(self._infer)

    def shard(self, batch: Batch) -> Any:
        return jax.device_put((batch.inputs, batch.labels))

    def train(self, shards: Any, learning_rate: float) -> Measures:
        self._optimizer.learning_rate.assign(np.float32(learning_rate))
        scale = np.float32(self.loss_scale.factor) if self.loss_scale else None
        state, measures, finite = self._train(self._state(), *shards, scale)
        if self.loss_scale:
            self.loss_scale.update(bool(finite))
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

    def _update(self, state: Any, inputs: Any, labels: Any, scale: Any) -> tuple[Any, Any, Any]:
        def objective(weights: Any) -> tuple[Any, Any]:
            outputs, others, penalties = self._call(weights, state[1], inputs, training=True)
            measures = self._task.measure(outputs, labels)
            if decay := self._settings.weight_decay:
                penalties = [*penalties, *(decay / 2 * jnp.sum(w**2) for w in weights)]
            weighted = measures.objective * labels.get("weights", 1.0)
            total = sum(penalties, weighted.mean())
            return total if scale is None else total * scale, (others, jnp.stack(measures))

        gradients, (others, measures) = jax.grad(objective, has_aux=True)(state[0])
        if scale is not None:
            gradients = [gradient / scale for gradient in gradients]
        norm = jnp.sqrt(sum(jnp.sum(gradient**2) for gradient in gradients))
        if limit := self._settings.clip_norm:
            gradients = [gradient * limit / jnp.maximum(norm, limit) for gradient in gradients]
        weights, slots = self._optimizer.stateless_apply(state[2], gradients, state[0])
        if scale is None:
            return [weights, others, slots], measures, None
        finite = jnp.isfinite(norm)
        weights, slots = jax.tree.map(
            lambda new, old: jnp.where(finite, new, old), (weights, slots), (state[0], state[2])
        )
        return [weights, others, slots], measures, finite
