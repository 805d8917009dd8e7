"""The student's progress: lessons of training steps, each followed by validation."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import keras
import numpy as np

from serving.errors import UserError
from training.config import RunConfig
from training.curricula import Curriculum, Examples, Feedback
from training.data.source import Batch
from training.loop import weights
from training.loop.batches import prefetched, training_batch
from training.loop.calibration import fit_temperature
from training.loop.checkpoint import Checkpoint
from training.loop.devices import Devices
from training.loop.optimization import build_optimizer, learning_rate
from training.loop.tally import Tally
from training.precision import architecture_of, from_architecture
from training.tasks.task import Measures, Task


class Trainer:
    """Holds all that changes in a run. It writes no files.

    Attributes:
        step: The updates made so far.
        seconds: The time that they and their validation took.
        history: One record for each finished lesson.
    """

    def __init__(
        self,
        task: Task,
        config: RunConfig,
        devices: Devices,
        curriculum: Curriculum,
        resume: Checkpoint | None = None,
    ) -> None:
        self._task, self._config, self._curriculum = task, config, curriculum
        self._lesson = Tally(len(task.categories))
        self.step, self.seconds = 0, 0.0
        self.history: list[dict[str, Any]] = []
        if resume:
            self._architecture, values = resume.architecture, resume.model
        else:
            self._architecture, values = _new_model(task, config)
        with devices.scope():
            self.model = from_architecture(self._architecture, devices.policy)
            self._optimizer = build_optimizer(config.settings)
            self._optimizer.build(self.model.trainable_variables)
        weights.assign(self.model.variables, values)
        self._runner = _runner(task, self.model, self._optimizer, devices, config)
        if resume:
            weights.assign(self._optimizer.variables, resume.optimizer)
            curriculum.set_state(resume.curriculum)
            self.step, self.seconds = resume.step, resume.seconds
            self.history, self._lesson.sums = list(resume.history), resume.lesson.copy()

    @property
    def fraction_done(self) -> float:
        return min(1.0, self._config.fraction_done(self.step, self.seconds))

    def train(self) -> Iterator[dict[str, Any] | None]:
        """Trains to the end of the run.

        It yields after every step, when a `checkpoint` may be taken: the lesson's record
        if the step ended one, or else None.
        """
        config, length = self._config, self._config.settings.lesson_steps
        started = time.monotonic() - self.seconds
        while self.fraction_done < 1:
            mixture = self._curriculum.mixture()
            end = (self.step // length + 1) * length

            def draw(step: int, mixture: np.ndarray = mixture) -> Batch:
                return training_batch(self._task, mixture, config.batch_size, config.seed, step)

            for batch, shards in self._prepared(draw, range(self.step, end)):
                self._update(batch, shards)
                self.seconds = time.monotonic() - started
                if self.step == end or self.fraction_done == 1:
                    break
                yield None
            yield self._end_lesson(mixture)
        if self._lesson.count:  # the run was stopped in mid-lesson, and then shortened
            yield self._end_lesson(self._curriculum.mixture())

    def evaluate(self, split: str) -> Tally:
        """Measures the model on the task's `val` or `test` examples."""
        tally = Tally(len(self._task.categories))
        for batch, shards, real in self._held_out(split):
            measures = Measures(*(values[real] for values in self._runner.evaluate(shards)))
            self._require_finite(measures, f"{split} loss")
            tally.add(measures, batch.membership[real])
        return tally

    def temperature(self) -> float:
        """Returns what a solver's logits should be divided by, to fit the validation split."""
        pairs = [
            (self._runner.logits(shards)[real], batch.labels["answers"][real])
            for batch, shards, real in self._held_out("val")
        ]
        return fit_temperature(*map(np.concatenate, zip(*pairs, strict=True)))

    def checkpoint(self) -> Checkpoint:
        values = weights.read(self.model.variables)
        if not all(np.isfinite(value).all() for value in values):
            raise self._diverged("a weight")
        return Checkpoint(
            step=self.step,
            seconds=self.seconds,
            architecture=self._architecture,
            history=list(self.history),
            model=values,
            optimizer=weights.read(self._optimizer.variables),
            curriculum=self._curriculum.get_state(),
            lesson=self._lesson.sums.copy(),
        )

    def _prepared(self, make: Callable[[int], Batch], items: range) -> Iterator[tuple[Batch, Any]]:
        return prefetched(lambda batch: (batch, self._runner.shard(batch)), prefetched(make, items))

    def _held_out(self, split: str) -> Iterator[tuple[Batch, Any, slice]]:
        """The last batch is padded, or it would be traced anew. The slice leaves that out."""
        count, size = self._task.held_out_size(split), self._config.batch_size

        def take(start: int) -> Batch:
            return self._task.held_out(split, [i % count for i in range(start, start + size)])

        for index, (batch, shards) in enumerate(self._prepared(take, range(0, count, size))):
            yield batch, shards, slice(count - index * size)

    def _update(self, batch: Batch, shards: Any) -> None:
        epochs = self.step * self._config.batch_size / self._task.epoch_size
        rate = learning_rate(self._config.settings, self.fraction_done, epochs)
        if weigh := getattr(self._curriculum, "weigh", None):
            seen = self._runner.evaluate(shards)
            self._require_finite(seen, "loss")
            examples = Examples(self.fraction_done, seen.loss, seen.confidence, batch.membership)
            labels = {**batch.labels, "weights": np.asarray(weigh(examples), np.float32)}
            shards = self._runner.shard(replace(batch, labels=labels))
        measures = self._runner.train(shards, rate)
        self.step += 1
        self._require_finite(measures, "loss")
        self._lesson.add(measures, batch.membership)

    def _end_lesson(self, mixture: np.ndarray) -> dict[str, Any]:
        train, val, metric = self._lesson, self.evaluate("val"), self._task.metric
        feedback = Feedback(
            progress=self.fraction_done,
            drawn=train.counts,
            train_loss=train.by_category.loss,
            confidence=train.by_category.confidence,
            val_loss=val.by_category.loss,
            val_accuracy=val.by_category.score,
        )
        taught = self._curriculum.observe(feedback)
        record = {
            "step": self.step,
            "seconds": round(self.seconds, 1),
            "supervision": self._config.supervision,
            "learning_rate": float(self._optimizer.learning_rate.numpy()),
            "objective": train.overall.objective,
            "train_loss": train.overall.loss,
            f"train_{metric}": train.overall.score,
            "val_loss": val.overall.loss,
            f"val_{metric}": val.overall.score,
            "mixture_entropy": -sum(share * math.log(share) for share in mixture.tolist() if share),
            **{f"teacher_{name}": value for name, value in taught.items()},
            "mixture": self.by_name(mixture),
            "drawn": self.by_name(train.counts),
            f"val_{metric}_by_category": self.by_name(val.by_category.score),
        }
        self.history.append(record)
        self._lesson = Tally(len(mixture))
        return record

    def by_name(self, values: np.ndarray) -> dict[str, float]:
        """Pairs values with the categories' names, leaving out those that are NaN."""
        pairs = zip(self._task.categories, values.tolist(), strict=True)
        return {name: value for name, value in pairs if not math.isnan(value)}

    def _require_finite(self, measures: Measures, what: str) -> None:
        if not np.isfinite(measures.objective).all():
            raise self._diverged(f"the {what}")

    def _diverged(self, what: str) -> UserError:
        return UserError(
            f"{what} became NaN or infinite at step {self.step}, and earlier checkpoints are "
            "kept; start a new run with a lower --set learning_rate=VALUE"
        )


def _runner(
    task: Task, model: keras.Model, optimizer: Any, devices: Devices, config: RunConfig
) -> Any:
    """Imports one backend alone, since the other need not be installed."""
    if devices.strategy is None:
        from training.loop.jax_step import JaxStep

        return JaxStep(task, model, optimizer, config.settings)
    from training.loop.step import Step

    return Step(task, model, optimizer, devices, config.settings)


def _new_model(task: Task, config: RunConfig) -> tuple[dict[str, Any], list[np.ndarray]]:
    """Draws the first weights apart from the strategy and precision, so neither changes them."""
    keras.utils.set_random_seed(config.seed)
    model = weights.start_from(task, config.init) if config.init else task.build_model()
    if config.pretraining:
        weights.take_encoder(model, config.pretraining)
    return architecture_of(model), weights.read(model.variables)
