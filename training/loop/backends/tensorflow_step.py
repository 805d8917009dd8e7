"""The distributed training step, and its counterpart for evaluation."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from training.data.source import Batch
from training.loop.backends.loss_scale import loss_scale_for
from training.loop.devices import Devices
from training.settings import LoopSettings
from training.tasks.task import Measures, Task


class Step:
    """Runs a model on batches that are split evenly among the replicas.

    The forward and backward passes are one function, which XLA may compile whole. The
    update stays outside it, because it has to synchronise the replicas. With several workers,
    batches and measures are this worker's part.

    Attributes:
        loss_scale: None unless the model computes in float16.
    """

    def __init__(
        self,
        task: Task,
        model: keras.Model,
        optimizer: keras.optimizers.Optimizer,
        devices: Devices,
        settings: LoopSettings,
    ) -> None:
        self._task, self._model, self._optimizer = task, model, optimizer
        self._strategy, self._settings = devices.strategy, settings
        self._replicas = devices.replicas
        self._own_replicas = devices.replicas // devices.team.size
        self.loss_scale = loss_scale_for(model)
        compiled = tf.function(jit_compile=devices.xla, autograph=False)
        self.gradients = compiled(self._gradients)
        self.forward = compiled(self._forward)
        self._train = tf.function(self._train_all, autograph=False)
        self._evaluate = tf.function(self._evaluate_all, autograph=False)
        self._logits = tf.function(self._logits_all, autograph=False)

    def shard(self, batch: Batch) -> Any:
        """Makes each replica's tensors. This copies, so call it from the prefetching thread."""
        size = len(batch.membership) // self._own_replicas

        def part(context: tf.distribute.experimental.ValueContext) -> Any:
            start = context.replica_id_in_sync_group % self._own_replicas * size
            return tf.nest.map_structure(
                lambda array: tf.constant(array[start : start + size]), (batch.inputs, batch.labels)
            )

        return self._strategy.experimental_distribute_values_from_function(part)

    def train(self, shards: Any, learning_rate: float) -> Measures:
        """Makes one update. Returns the batch's measures from before it, as arrays."""
        scale = np.array(self.loss_scale.factor, np.float32) if self.loss_scale else None
        measures, finite = self._train(shards, np.array(learning_rate, np.float32), scale)
        if self.loss_scale:
            self.loss_scale.update(bool(finite))
        return Measures(*measures.numpy())

    def evaluate(self, shards: Any) -> Measures:
        return Measures(*self._evaluate(shards).numpy())

    def logits(self, shards: Any) -> np.ndarray:
        """Returns a solver's logits in inference."""
        return self._logits(shards).numpy()

    def _logits_all(self, shards: Any) -> tf.Tensor:
        def logits(shard: Any) -> tf.Tensor:
            outputs = self._model(shard[0], training=False)
            return outputs["logits"] if isinstance(outputs, dict) else outputs

        parts = self._strategy.run(logits, (shards,))
        return tf.concat(self._strategy.experimental_local_results(parts), axis=0)

    def _measure(self, inputs: Any, labels: Any, training: bool) -> Measures:
        outputs = self._model(inputs, training=training)
        outputs = tf.nest.map_structure(lambda output: tf.cast(output, tf.float32), outputs)
        return self._task.measure(outputs, labels)

    def _forward(self, inputs: Any, labels: Any) -> tf.Tensor:
        return tf.stack(self._measure(inputs, labels, training=False))

    def _gradients(
        self, inputs: Any, labels: Any, scale: tf.Tensor | None = None
    ) -> tuple[list[tf.Tensor], tf.Tensor]:
        variables = self._model.trainable_variables
        with tf.GradientTape() as tape:
            measures = self._measure(inputs, labels, training=True)
            penalties = [tf.cast(loss, tf.float32) for loss in self._model.losses]
            if decay := self._settings.weight_decay:
                penalties += [decay * tf.nn.l2_loss(variable) for variable in variables]
            weighted = measures.objective * labels.get("weights", 1.0)
            # The optimizer adds up the replicas' gradients.
            objective = sum(penalties, tf.reduce_mean(weighted)) / self._replicas
            if scale is not None:
                objective *= scale
        gradients = [
            # A head without labels has no gradient.
            tf.zeros(variable.shape) if gradient is None else tf.convert_to_tensor(gradient)
            for gradient, variable in zip(
                tape.gradient(objective, variables), variables, strict=True
            )
        ]
        if scale is not None:
            gradients = [gradient / scale for gradient in gradients]
        return gradients, tf.stack(measures)

    def _backward(self, shard: Any, scale: tf.Tensor | None) -> tuple[Any, tf.Tensor, tf.Tensor]:
        """Returns a replica's clipped gradients, its measures, and whether to update."""
        gradients, measures = self.gradients(*shard, scale)
        if self._replicas > 1:
            self._share_statistics()
        limit, finite = self._settings.clip_norm, tf.constant(True)
        if limit or scale is not None:
            # Keras would clip each replica's own gradient, and replicas would change the result.
            whole = tf.distribute.get_replica_context().all_reduce("SUM", gradients)
            norm = tf.linalg.global_norm(whole)
            finite = tf.math.is_finite(norm)
            if limit:
                gradients, _ = tf.clip_by_global_norm(gradients, limit, norm)
        return gradients, measures, finite

    def _share_statistics(self) -> None:
        """Averages running statistics, so that all replicas hold the model that is saved."""
        variables = [v for v in self._model.non_trainable_variables if "float" in v.dtype]
        # In float64, the mean of a frozen weight's copies is that weight exactly.
        own = [tf.cast(variable.value, tf.float64) for variable in variables]
        means = tf.distribute.get_replica_context().all_reduce("MEAN", own) if own else []
        for variable, mean in zip(variables, means, strict=True):
            variable.assign(tf.cast(mean, variable.dtype))

    def _apply(self, gradients: list[tf.Tensor]) -> None:
        self._optimizer.apply(gradients, self._model.trainable_variables)

    def _train_all(
        self, shards: Any, learning_rate: tf.Tensor, scale: tf.Tensor | None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        self._optimizer.learning_rate.assign(learning_rate)
        gradients, measures, verdicts = self._strategy.run(self._backward, (shards, scale))
        finite = self._strategy.experimental_local_results(verdicts)[0]

        def update() -> None:
            self._strategy.run(self._apply, (gradients,))

        if scale is None:
            update()
        else:
            # Replicas cannot synchronise inside a branch of their own, so this one is for all.
            tf.cond(finite, update, lambda: None)
        return self._join(measures), finite

    def _evaluate_all(self, shards: Any) -> tf.Tensor:
        return self._join(self._strategy.run(lambda shard: self.forward(*shard), (shards,)))

    def _join(self, measures: Any) -> tf.Tensor:
        return tf.concat(self._strategy.experimental_local_results(measures), axis=1)
