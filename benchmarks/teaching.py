"""`python -m benchmarks.teaching`: what `--curriculum ddpg` adds to a default run's steps.

Steps and teaching come in turns. Teaching is a lesson's validation pass, the agent's updates and
its next action, timed once the agent has begun to learn. Loading tf-agents is left out.
"""

import numpy as np

from benchmarks.lessons import DefaultRun, parse_flags
from benchmarks.targets import report

_MOST_IDLE_LESSONS = 100


def begin_to_learn(run: DefaultRun) -> None:
    """Gives lessons of one step, until the agent has made and so traced its first update."""
    for _ in range(_MOST_IDLE_LESSONS):
        if "teacher_critic_loss" in run.end_lesson(1)[1]:
            return
    raise SystemExit(f"the teacher made no update in {_MOST_IDLE_LESSONS} lessons")


def main() -> None:
    flags, shares = parse_flags(__doc__), {}
    print(f"A lesson, as medians of {flags.rounds} turns\n")
    print("| run | on | steps | their time | teaching | adds |\n|---|---|---|---|---|---|")
    for family in flags.family:
        run = DefaultRun(family, "ddpg", flags.set)
        begin_to_learn(run)
        steps, teaching = np.transpose([run.lesson(flags.turn) for _ in range(flags.rounds)])
        each = teaching / steps
        shares[family] = float(np.median(each))
        print(
            f"| `training.{family}` | {run.devices.hardware}, {run.devices.policy} | "
            f"{run.length} | {np.median(steps):.2f} s | {np.median(teaching):.2f} s | "
            f"{shares[family]:.1%} ({each.min():.1%} to {each.max():.1%}) |",
            flush=True,
        )
    report("teaching", shares)


if __name__ == "__main__":
    main()
