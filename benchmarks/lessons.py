"""A run, driven through its own trainer one lesson at a time."""

import argparse
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from training import curricula
from training.commands.puzzle_command import plan
from training.common import backend

FAMILIES = ("pgm", "raven")


class Lesson(NamedTuple):
    """The seconds that a lesson takes.

    Attributes:
        steps: For all its steps, at the rate of those that were timed.
        ending: For the validation pass and the curriculum.
    """

    steps: float
    ending: float


def parse_flags(description: str | None, rounds: int = 5) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--rounds", type=int, default=rounds)
    parser.add_argument("--turn", type=int, default=40, help="the steps timed at once")
    parser.add_argument("--family", nargs="+", choices=FAMILIES, default=FAMILIES)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    return parser.parse_args()


class DefaultRun:
    """`python -m training.FAMILY --curriculum CURRICULUM`, which here writes no files.

    Args:
        family: The command's.
        curriculum: Its `--curriculum`.
        settings: Its `--set` pairs.
    """

    def __init__(self, family: str, curriculum: str, settings: Sequence[str]) -> None:
        flags = ["--curriculum", curriculum, "--steps", "1000000"]
        job = plan(family, [*flags, *(f"--set={pair}" for pair in settings)])
        backend.start()
        from training.loop.devices import choose_devices
        from training.loop.trainer import Trainer

        config, self.task = job.config, job.make_task()
        self.config, self.devices = config, choose_devices(config)
        self.length = config.settings.lesson_steps
        categories = self.task.categories
        self.curriculum = curricula.build(curriculum, categories, config.settings, config.seed)
        self._trainer = Trainer(self.task, config, self.devices, self.curriculum)
        self._training = self._trainer.train()

    def end_lesson(self, steps: int) -> tuple[Lesson, dict[str, Any]]:
        """Skips to the last `steps` of the next lesson. Returns its times and its record."""
        steps = min(steps, self.length)
        self._trainer.step += self.length - steps
        started = time.monotonic()
        record = next(filter(None, self._training))
        ending = time.monotonic() - self._trainer.last_update
        stepping = self._trainer.last_update - started
        return Lesson(stepping / steps * self.length, ending), record

    def lesson(self, steps: int) -> Lesson:
        return self.end_lesson(steps)[0]
