"""`python -m benchmarks.teaching`: what `--curriculum ddpg` adds to a default run's time.

A uniform run validates too, so the teacher adds its loading and its decisions alone. Loading is
timed with TensorFlow already there. The first lesson, which compiles the step, is left out.
"""

import time
from unittest.mock import patch

import numpy as np

from benchmarks.lessons import DefaultRun, parse_flags
from benchmarks.targets import report
from training import curricula
from training.commands.puzzle_command import plan
from training.common import backend
from training.settings import LoopSettings


def loading_seconds() -> float:
    """Times the import of tf-agents, the making of the agent and its first decision."""
    backend.start()
    started = time.process_time()
    teacher = curricula.build("ddpg", 2, LoopSettings(), 0)
    teacher.observe(curricula.Feedback(0.5, *np.full((5, 2), 0.5)))
    return time.process_time() - started


def lesson_seconds(run: DefaultRun) -> tuple[float, float]:
    """Times a whole lesson, and the teacher's part of it."""
    review, teaching = run.curriculum.review, []

    def timed_review(feedback: curricula.Feedback) -> None:
        started = time.process_time()
        review(feedback)
        teaching.append(time.process_time() - started)

    started = time.process_time()
    with patch.object(run.curriculum, "review", timed_review):
        run.end_lesson(run.length)
    return time.process_time() - started, sum(teaching)


def main() -> None:
    flags, shares = parse_flags(__doc__, rounds=1), {}
    loading = loading_seconds()
    print(f"Processor time. Loading the teacher takes {loading:.1f} s.\n")
    print("| run | on | lessons | a lesson | its teaching | adds |\n|---|---|---|---|---|---|")
    for family in flags.family:
        run = DefaultRun(family, "ddpg", flags.set)
        run.end_lesson(2)
        lesson, teaching = np.median([lesson_seconds(run) for _ in range(flags.rounds)], axis=0)
        lessons = (plan(family, []).config.steps or 0) / run.length
        shares[family] = float((loading + lessons * teaching) / (lessons * (lesson - teaching)))
        print(
            f"| `training.{family}` | {run.devices.hardware}, {run.devices.policy} | {lessons:g} | "
            f"{lesson:.1f} s | {teaching:.3f} s | {shares[family]:.1%} |",
            flush=True,
        )
    report("teaching", shares)


if __name__ == "__main__":
    main()
