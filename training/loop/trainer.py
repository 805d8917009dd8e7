"""The student's progress: lessons of training steps, each followed by validation."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import keras
import numpy as np

from serving.common.errors import UserError
from training.common.precision import architecture_of
from training.curricula import Curriculum, Examples, Feedback
from training.data.source import Batch
from training.loop.backends.assembly import assemble
from training.loop.batches import prefetched, training_batch
from training.loop.calibration import fit_temperature
from training.loop.devices import Devices
from training.loop.optimization import learning_rate
from training.loop.tally import Tally
from training.runs import weights
from training.runs.checkpoint import Checkpoint
from training.runs.config import RunConfig
from training.tasks.task import Measures, Task


class Trainer:
    """Holds all that changes in a run. It writes no files.

    Each of several workers prepares its own part of a batch, and all see the whole batch's
    measures. The chief's curriculum and clock decide for all.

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
        self._team, self._own_size = devices.team, config.batch_size // devices.team.size
        self._lesson = Tally(len(task.categories))
        self.step, self.seconds = 0, 0.0
        self.history: list[dict[str, Any]] = []
        if resume:
            self._architecture, values = resume.architecture, resume.model
        else:
            self._architecture, values = self._team.from_chief(lambda: _new_model(task, config))
        self.model, self._optimizer, self._runner = assemble(
            task, self._architecture, devices, config.settings
        )
        weights.assign(self.model.variables, values)
        if resume:
            weights.assign(self._optimizer.variables, resume.optimizer)
            curriculum.set_state(resume.curriculum)
            if self._runner.loss_scale and resume.loss_scale is not None:
                self._runner.loss_scale.set_state(resume.loss_scale)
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
            mixture = self._team.from_chief(self._curriculum.mixture)
            end = (self.step // length + 1) * length

            def draw(step: int, mixture: np.ndarray = mixture) -> Batch:
                size, worker = self._own_size, self._team.index
                return training_batch(self._task, mixture, size, config.seed, step, worker)

            for batch, shards in self._prepared(draw, range(self.step, end)):
                self._update(batch, shards)
                self.seconds = time.monotonic() - started
                if config.minutes:
                    self.seconds = float(self._team.join(np.array([self.seconds]))[0][0])
                if self.step == end or self.fraction_done == 1:
                    break
                yield None
            yield self._end_lesson(mixture)
        if self._lesson.count:  # the run was stopped in mid-lesson, and then shortened
            yield self._end_lesson(self._team.from_chief(self._curriculum.mixture))

    def evaluate(self, split: str) -> Tally:
        """Measures the model on the task's `val` or `test` examples."""
        tally = Tally(len(self._task.categories))
        for batch, shards, real in self._held_out(split):
            padded, membership = self._whole(self._runner.evaluate(shards), batch)
            measures = Measures(*(values[real] for values in padded))
            self._require_finite(measures, f"{split} loss")
            tally.add(measures, membership[real])
        return tally

    def temperature(self) -> float:
        """Returns what a solver's logits should be divided by, to fit the validation split."""
        pairs = [
            [x[real] for x in self._team.join(self._runner.logits(shards), batch.labels["answers"])]
            for batch, shards, real in self._held_out("val")
        ]
        return fit_temperature(*map(np.concatenate, zip(*pairs, strict=True)))

    def checkpoint(self) -> Checkpoint:
        values, scale = weights.read(self.model.variables), self._runner.loss_scale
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
            loss_scale=scale.get_state() if scale else None,
        )

    def _prepared(self, make: Callable[[int], Batch], items: range) -> Iterator[tuple[Batch, Any]]:
        return prefetched(lambda batch: (batch, self._runner.shard(batch)), prefetched(make, items))

    def _held_out(self, split: str) -> Iterator[tuple[Batch, Any, slice]]:
        """The last batch is padded, or it would be traced anew. The slice leaves that out."""
        count, size = self._task.held_out_size(split), self._config.batch_size

        def take(start: int) -> Batch:
            return self._task.held_out(split, [i % count for i in self._own(start)])

        for index, (batch, shards) in enumerate(self._prepared(take, range(0, count, size))):
            yield batch, shards, slice(count - index * size)

    def _own(self, start: int = 0) -> range:
        """Returns this worker's rows of a batch whose first is `start`."""
        start += self._team.index * self._own_size
        return range(start, start + self._own_size)

    def _whole(self, measures: Measures, batch: Batch) -> tuple[Measures, np.ndarray]:
        """Returns the measures and the membership of all the workers' examples."""
        *columns, membership = self._team.join(*measures, batch.membership)
        return Measures(*columns), membership

    def _update(self, batch: Batch, shards: Any) -> None:
        epochs = self.step * self._config.batch_size / self._task.epoch_size
        rate = learning_rate(self._config.settings, self.fraction_done, epochs)
        if self._curriculum.weighs:
            weigh = self._curriculum.weigh
            seen, membership = self._whole(self._runner.evaluate(shards), batch)
            self._require_finite(seen, "loss")
            examples = Examples(self.fraction_done, seen.loss, seen.confidence, membership)
            factors = self._team.from_chief(lambda: np.asarray(weigh(examples), np.float32))
            own = np.broadcast_to(factors, len(membership))[self._own()]
            shards = self._runner.shard(replace(batch, labels={**batch.labels, "weights": own}))
        measures, membership = self._whole(self._runner.train(shards, rate), batch)
        self.step += 1
        self._require_finite(measures, "loss")
        if self._runner.loss_scale and self._runner.loss_scale.exhausted:
            raise self._diverged("the gradient")
        self._lesson.add(measures, membership)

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
        taught = self._team.from_chief(lambda: self._curriculum.observe(feedback))
        scale = self._runner.loss_scale
        record = {
            "step": self.step,
            "seconds": round(self.seconds, 1),
            "supervision": self._config.supervision,
            "learning_rate": float(self._optimizer.learning_rate.numpy()),
            **({"loss_scale": scale.factor} if scale else {}),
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
        wider = ", or with --set precision=float32" if self._runner.loss_scale else ""
        return UserError(
            f"{what} became NaN or infinite at step {self.step}, and earlier checkpoints are "
            f"kept; start a new run with a lower --set learning_rate=VALUE{wider}"
        )


def _new_model(task: Task, config: RunConfig) -> tuple[dict[str, Any], list[np.ndarray]]:
    """Draws the first weights apart from the strategy and precision, so neither changes them."""
    keras.utils.set_random_seed(config.seed)
    model = weights.start_from(task, config.init) if config.init else task.build_model()
    if config.pretraining:
        weights.take_encoder(model, config.pretraining)
    return architecture_of(model), weights.read(model.variables)
