"""A default run, driven through its own trainer one short turn at a time."""

import argparse
import statistics
import time
from typing import Any, NamedTuple

import numpy as np

from training import curricula
from training.commands.puzzle_command import plan
from training.common import backend

FAMILIES = ("pgm", "raven")


class Lesson(NamedTuple):
    """The seconds that a lesson takes.

    Attributes:
        steps: For all its steps, at the rate of those that were timed.
        ending: For the validation pass, the curriculum and the wait for the next first batch.
    """

    steps: float
    ending: float


def parse_flags(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--turn", type=int, default=40, help="the steps timed at once, from 4 up")
    parser.add_argument("--family", nargs="+", choices=FAMILIES, default=FAMILIES)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    return parser.parse_args()


class DefaultRun:
    """`python -m training.FAMILY --curriculum CURRICULUM`, which here writes no files."""

    def __init__(self, family: str, curriculum: str, settings: list[str]) -> None:
        flags = ["--curriculum", curriculum, "--steps", "1000000"]
        job = plan(family, [*flags, *(f"--set={pair}" for pair in settings)])
        backend.start()
        from training.loop.devices import choose_devices
        from training.loop.trainer import Trainer

        config, self._task = job.config, job.make_task()
        self.config, self.devices = config, choose_devices(config)
        self.length = config.settings.lesson_steps
        teacher = curricula.build(curriculum, self._task.categories, config.settings, config.seed)
        self._trainer = Trainer(self._task, config, self.devices, teacher)
        self._training = self._trainer.train()

    def end_lesson(self, steps: int) -> tuple[list[float], dict[str, Any]]:
        """Skips to the last `steps` of the next lesson. Returns each one's time, and the record."""
        self._trainer.step += max(0, self.length - steps)
        times, record = [], None
        while record is None:
            started = time.perf_counter()
            record = next(self._training)
            times.append(time.perf_counter() - started)
        return times, record

    def lesson(self, steps: int) -> Lesson:
        """The first two steps fill the queue of batches, and the last one ends the lesson."""
        times, _ = self.end_lesson(steps)
        step = statistics.mean(times[2:-1])
        return Lesson(step * self.length, sum(times) - step * len(times))

    def cached_lesson(self, steps: int) -> float:
        """Returns the seconds for a lesson's steps on one batch that is ready on the device."""
        runner, rng = self._trainer._runner, np.random.default_rng(0)
        categories = rng.integers(len(self._task.categories), size=self.config.batch_size)
        shards = runner.shard(self._task.draw(categories.tolist(), rng))
        started = time.perf_counter()
        for _ in range(steps):
            runner.train(shards, 1e-5)
        return (time.perf_counter() - started) / steps * self.length
