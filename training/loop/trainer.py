"""The student's progress: lessons of training steps, each followed by validation."""

import math
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import keras
import numpy as np

from training.curricula import Curriculum, Examples, Feedback
from training.loop import batches
from training.loop.backends.step import Placed, build_step
from training.loop.devices import Devices
from training.loop.optimization import LEAST_LOSS_SCALE, learning_rate
from training.loop.program import StepInputs
from training.loop.tally import Tally
from training.runs import weights
from training.runs.checkpoint import Best, Checkpoint
from training.runs.config import RunConfig
from training.runs.run_folder import DivergedError
from training.tasks.task import Measures, Task

#: About how long one call of the compiled program may take. Signals are heard between calls.
_CALL_SECONDS = 1.0
#: Sizes the fixed set of a run in minutes, so that making it takes a small part of that time.
_EXAMPLES_A_MINUTE = 40_000
#: For a curriculum that revises, a lesson has up to this many turns, of at least this many steps.
_MOST_TURNS, _LEAST_TURN_STEPS = 10, 10


class Trainer:
    """Holds all that changes in a run. It writes no files.

    Each of several workers prepares its own part of a batch, and all see the whole batch's
    measures. The chief's curriculum and clock decide for all. How the steps are grouped into
    calls changes no result. To resume, build the curriculum from the checkpoint's state.

    Attributes:
        step: The updates made so far.
        seconds: The time that they and their validation took.
        last_update: The reading of `time.monotonic` when the newest update was done.
        history: One record for each finished lesson.
        feeding: How the task has chosen to feed the step, if it had a choice.
        best: With `keep=best`, the most accurate weights on validation so far, the first included.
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
        self._team, self._lesson = devices.team, Tally(len(task.categories))
        self._keeps_best = getattr(config.settings, "keep", "last") == "best"
        self._rate, self._step_seconds = config.settings.learning_rate, math.inf

        batches.check_batch_fits(task, config, devices)
        new_model = partial(weights.new_model, task.build_model, config)
        start = resume or Checkpoint(*self._team.from_chief(new_model))
        self._architecture, self.history = start.architecture, list(start.history)
        self.step, self.seconds, self.last_update = start.step, start.seconds, time.monotonic()
        self.best = start.best and Best(*start.best)  # It reaches other workers as a list.
        examples = (config.steps or 0) * config.batch_size
        examples = examples or math.ceil((config.minutes or 0) * _EXAMPLES_A_MINUTE)
        earlier_size = resume.train_size if resume else None
        self.feeding = task.choose_feeding(devices.gpu, devices.xla, examples, earlier_size)
        self._runner = build_step(task, self._architecture, devices, config)
        self._runner.load(start.model, start.optimizer, start.loss_scale)
        # A curriculum that weighs examples has to be asked before every step.
        # And inside a loop, XLA's convolutions on a CPU are over ten times slower.
        convolves = any(len(weight.shape) == 4 for weight in self._runner.model.weights)
        one_by_one = curriculum.weighs or (convolves and devices.xla and not devices.gpu)
        most_steps = 1 if one_by_one else batches.MOST_STEPS
        self._feeder = batches.Feeder(task, self._runner, config, devices, most_steps)
        if resume:
            self._rate, self._lesson.sums = float(resume.optimizer[1]), resume.lesson.copy()
        elif self._keeps_best:
            self._keep_if_best(self.evaluate("val"))

    @property
    def model(self) -> keras.Model:
        """The model, with the weights that it has now."""
        return weights.assign(self._runner.model, self._runner.model_values())

    @property
    def fraction_done(self) -> float:
        return min(1.0, self._config.fraction_done(self.step, self.seconds))

    def train(self) -> Iterator[dict[str, Any] | None]:
        """Trains to the end of the run.

        It yields after every call of the compiled program, when a `checkpoint` may be taken:
        the lesson's record if the call ended one, or else None.
        """
        length, turns = self._config.settings.lesson_steps, 1
        if self._team.from_chief(lambda: self._curriculum.revises):
            turns = min(max(length // _LEAST_TURN_STEPS, 1), _MOST_TURNS)
        started = time.monotonic() - self.seconds
        while self.fraction_done < 1:
            mixture = self._team.from_chief(self._curriculum.mixture)
            next_turn = self.step * turns // length + 1
            end = math.ceil(next_turn * length / turns)
            end = min(end, self._config.steps or end)
            for count, examples in self._calls(mixture, end):
                called = time.monotonic()
                self._update(examples, mixture, count)
                now = self.last_update = time.monotonic()
                (clocks,) = self._team.join(np.array([[now - started, (now - called) / count]]))
                self.seconds, self._step_seconds = clocks[0].tolist()
                if self.step == end or self.fraction_done == 1:
                    break
                yield None
            if self.step % length == 0 or self.fraction_done == 1:
                yield self._end_lesson()
            else:
                self._end_turn()
                yield None
        if self._lesson.count:  # the run was stopped in mid-lesson, and then shortened
            yield self._end_lesson()

    def return_to_best(self) -> None:
        """Puts the best weights in place for the test. Take no checkpoint afterwards."""
        if self.best:
            self._runner.load(self.best.model)

    def evaluate(self, split: str) -> Tally:
        """Measures the model on the task's `val` or `test` examples, or its fixed `train` ones."""
        tally, left = Tally(len(self._task.categories)), self._task.held_out_size(split)
        for placed in self._feeder.held_out(split):
            found = {name: padded[:left] for name, padded in self._measure(placed).items()}
            self._require_finite(Measures(*found["measures"].T).objective, f"{split} loss")
            tally.add(found)
            left -= self._config.batch_size
        return tally

    def checkpoint(self) -> Checkpoint:
        values = self._runner.model_values()
        if not all(np.isfinite(value).all() for value in values):
            raise self._diverged("a weight")
        return Checkpoint(
            step=self.step,
            seconds=self.seconds,
            architecture=self._architecture,
            history=list(self.history),
            model=values,
            optimizer=self._runner.optimizer_values(self._rate),
            curriculum=self._curriculum.get_state(),
            lesson=self._lesson.sums.copy(),
            loss_scale=self._runner.loss_scale(),
            train_size=self.feeding.train_size if self.feeding else 0,
            best=self.best,
        )

    def by_name(self, values: np.ndarray) -> dict[str, float]:
        """Pairs values with the categories' names, leaving out those that are NaN."""
        pairs = zip(self._task.categories, values.tolist(), strict=True)
        return {name: value for name, value in pairs if not math.isnan(value)}

    def _calls(self, mixture: np.ndarray, end: int) -> Iterator[tuple[int, Placed]]:
        """Yields each call's number of steps and its examples, which are made one call ahead."""
        # The devices wait for a lesson's first batches, so calls start short and grow.
        most = self._feeder.capacity if self._feeder.resident else 1
        steps = self._next_steps(self.step, end, most)
        with ThreadPoolExecutor(1) as pool:
            coming = pool.submit(self._feeder.training, mixture, steps)
            while steps:
                count, ready = len(steps), coming
                if steps := self._next_steps(steps.stop, end, max(most, 2 * count)):
                    coming = pool.submit(self._feeder.training, mixture, steps)
                yield count, ready.result()

    def _next_steps(self, start: int, end: int, most: int) -> range:
        # The learning rate of a run in minutes follows the clock, which is read between calls.
        seconds = min(_CALL_SECONDS, 60 * (self._config.minutes or math.inf) / 100)
        count = min(max(int(seconds / self._step_seconds), 1), most, self._feeder.capacity)
        return range(start, min(start + count, end))

    def _update(self, examples: Placed, mixture: np.ndarray, count: int) -> None:
        config = self._config
        rates = np.zeros(self._feeder.capacity, np.float32)
        for turn, step in enumerate(range(self.step, self.step + count)):
            epochs = step * config.batch_size / self._task.epoch_size
            fraction = config.fraction_done(step, self.seconds)
            rates[turn] = learning_rate(config.settings, fraction, epochs)
        step_inputs = StepInputs.of(config.seed, self.step, count, rates, mixture)
        if self._curriculum.weighs:
            step_inputs = step_inputs._replace(factors=self._factors(examples, step_inputs))

        for sums, finite, loss_scale in self._runner.train(examples, step_inputs):
            self.step += 1
            self._require_finite(sums, "loss")
            # In float16 a gradient may overflow: its step is skipped, and the loss scaled down.
            has_room = loss_scale >= LEAST_LOSS_SCALE
            if not finite and not (self._runner.program.scales_loss and has_room):
                raise self._diverged("the gradient")
            self._lesson.sums += sums
        self._rate = float(rates[count - 1])

    def _factors(self, examples: Placed, step_inputs: StepInputs) -> np.ndarray:
        """Asks the curriculum how much each of the next step's examples is to count."""
        found = self._measure(examples, step_inputs)
        measures, membership = Measures(*found["measures"].T), found["membership"].astype(bool)
        self._require_finite(measures.objective, "loss")
        batch = Examples(self.fraction_done, measures.loss, measures.confidence, membership)
        factors = self._team.from_chief(lambda: np.asarray(self._curriculum.weigh(batch)))
        return np.broadcast_to(factors, len(membership)).astype(np.float32)

    def _measure(self, examples: Placed, inputs: StepInputs | None = None) -> dict[str, np.ndarray]:
        """Returns what `Program.evaluate` finds in the rows of all workers."""
        own = self._runner.evaluate(examples, inputs)
        return dict(zip(own, self._team.join(*own.values()), strict=True))

    def _feedback(self, val: Tally) -> Feedback:
        train = self._lesson
        return Feedback(
            progress=self.fraction_done,
            drawn=train.counts,
            train_loss=train.by_category.loss,
            confidence=train.by_category.confidence,
            val_loss=val.by_category.loss,
            val_accuracy=val.by_category.score,
            val_count=val.counts,
        )

    def _keep_if_best(self, val: Tally) -> None:
        """The lower loss decides between equal scores, which a small split often gives."""
        score, loss = val.overall.score, val.overall.loss
        if not self.best or (score, -loss) > (self.best.score, -self.best.loss):
            self.best = Best(self.step, score, loss, self._runner.model_values())

    def _end_turn(self) -> None:
        validates = self._team.from_chief(lambda: self._curriculum.validates_turn)
        val = self.evaluate("val") if validates else Tally(len(self._task.categories))
        feedback = self._feedback(val)
        self._team.from_chief(lambda: self._curriculum.review(feedback))

    def _end_lesson(self) -> dict[str, Any]:
        train, val, metric = self._lesson, self.evaluate("val"), self._task.metric
        if self._keeps_best:
            self._keep_if_best(val)
        mixture = self._team.from_chief(self._curriculum.lesson_mixture)
        feedback = self._feedback(val)
        taught = self._team.from_chief(lambda: self._curriculum.observe(feedback))
        record = {
            "step": self.step,
            "seconds": round(self.seconds, 1),
            "supervision": self._config.supervision,
            "learning_rate": self._rate,
            "objective": train.overall.objective,
            "train_loss": train.overall.loss,
            f"train_{metric}": train.overall.score,
            "val_loss": val.overall.loss,
            f"val_{metric}": val.overall.score,
            "mixture_entropy": -sum(share * math.log(share) for share in mixture.tolist() if share),
            **{f"teacher_{name}": value for name, value in taught.items()},
            "mixture": self.by_name(mixture),
            "drawn": self.by_name(train.counts),
            f"train_{metric}_by_category": self.by_name(train.by_category.score),
            f"val_{metric}_by_category": self.by_name(val.by_category.score),
            "val_count_by_category": self.by_name(val.counts),
        }
        if (scale := self._runner.loss_scale()) is not None:
            record["loss_scale"] = float(scale[0])
        if reused := self._feeder.reused:
            record["new_examples"], reused.new = reused.new * self._config.batch_size, 0
        self.history.append(record)
        self._lesson = Tally(len(mixture))
        return record

    def _require_finite(self, values: np.ndarray, what: str) -> None:
        if not np.isfinite(values).all():
            raise self._diverged(f"the {what}")

    def _diverged(self, what: str) -> DivergedError:
        is_mixed = self._runner.model.compute_dtype != "float32"
        wider = ", or with --set precision=float32" if is_mixed else ""
        return DivergedError(
            f"{what} became NaN or infinite at step {self.step}, and earlier checkpoints are "
            f"kept; start a new run with a lower --set learning_rate=VALUE{wider}"
        )
