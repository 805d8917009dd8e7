"""`python -m benchmarks.curricula`: the teacher and its rivals against uniform sampling.

The simulated controls take seconds, and each real run some minutes. The same command resumes.
"""

import argparse
import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from training import curricula
from training.commands.puzzle_command import plan_request
from training.commands.request import Request
from training.common import backend
from training.settings import Settings
from training.studies.findings import Cell
from training.studies.frar import teaching, trials

CURRICULA = ("ddpg", "follow-loss", "learning-progress")
_STUDENTS = 32
#: By case, the family and what is asked of its command.
CASES = {
    "pgm": ("pgm", Request(steps=1000)),
    "raven": ("raven", Request(steps=250, settings={"test_size": 2000})),
    "raven-answers": (
        "raven",
        Request(
            supervision="answers",
            steps=900,
            settings={"lesson_steps": 50, "validation_size": 36, "test_size": 700},
        ),
    ),
    "drawn": ("drawn", Request(steps=250, settings={"test_size": 2000})),
    "random-labels": (
        "pgm",
        Request(
            model="comparator",
            supervision="rules",
            steps=600,
            settings=trials.COMPACT | teaching.RANDOM_LABELS,
        ),
    ),
    "d3-d4": (
        "pgm",
        Request(
            model="len",
            supervision="attributes",
            steps=600,
            settings=trials.COMPACT | trials.two_rules(distracted=True),
        ),
    ),
}


class Run(NamedTuple):
    test_accuracy: float
    history: list[dict[str, Any]]


def print_controls() -> None:
    # These load Keras, which has to wait for `backend.start`.
    from training.curricula.revising import Revising
    from training.curricula.simulated.controls import CATEGORIES, CONTROLS
    from training.curricula.simulated.students import teach

    rules: dict[str, Callable[[Any], np.ndarray]] = {
        "uniform": lambda state: np.full(state.drawn.shape, 1 / CATEGORIES)
    }
    for name in CURRICULA:
        rules[name] = cast(Revising, curricula.build(name, CATEGORIES, Settings(), 0)).shares
    print(f"Means of {_STUDENTS} simulated students: the deserving share, and the final errors\n")
    print(f"| half of the categories are | {' | '.join(rules)} |\n|---|{'---|' * len(rules)}")
    for name, control in CONTROLS.items():
        students, cells = control.students(_STUDENTS, np.random.default_rng(0)), []
        for shares in rules.values():
            outcome = teach(students, shares, np.random.default_rng(1))
            share, errors = control.share(outcome.mixtures).mean(), outcome.errors.mean()
            cells.append(f"{share:.2f}, {errors:.1%}")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def train(case: str, curriculum: str, seed: int, root: Path) -> Run:
    family, request = CASES[case]
    request = replace(request, curriculum=curriculum, seed=seed)
    job = plan_request(family, request, root)
    results = job.results() or job.run(export=False)
    lines = job.folder.metrics.read_text().splitlines()
    return Run(results["test_accuracy"], list(map(json.loads, lines)))


def puzzles_needed(taught: Sequence[Run], uniform: Sequence[Run]) -> float | None:
    """Returns the part of the run at which the mean validation accuracy reaches uniform's last."""
    goal = np.mean([run.history[-1]["val_accuracy"] for run in uniform])
    steps = [record["step"] for record in taught[0].history]
    curve = np.mean([[record["val_accuracy"] for record in run.history] for run in taught], axis=0)
    if not (curve >= goal).any():
        return None
    first = int(np.argmax(curve >= goal))
    around = slice(max(first - 1, 0), first + 1)
    return float(np.interp(goal, curve[around], steps[around])) / steps[-1]


def row(case: str, name: str, taught: Sequence[Run], uniform: Sequence[Run]) -> str:
    before, after = (np.array([100 * run.test_accuracy for run in x]) for x in (uniform, taught))
    gains, needed = after - before, puzzles_needed(taught, uniform)
    cells = [
        case,
        name,
        *(Cell(case, name, x.tolist(), []).text(".1f") for x in (before, after)),
        f"{gains.mean():+.1f} ({', '.join(f'{gain:+.1f}' for gain in gains)})",
        f"{gains.mean() / (100 - before.mean()):.0%}",
        "not reached" if needed is None else f"{needed:.0%}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", nargs="*", choices=CASES, default=CASES, help="the real runs")
    parser.add_argument("--curriculum", nargs="+", choices=CURRICULA, default=["ddpg"])
    parser.add_argument("--seed", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--out", type=Path, default=Path("runs/studies/runs"), metavar="DIR")
    flags = parser.parse_args()
    backend.start()
    print_controls()
    if flags.case:
        head = (
            "case | curriculum | uniform | with it | points gained | fewer errors | puzzles needed"
        )
        print(f"\nTest accuracy, %\n\n| {head} |\n|{'---|' * 7}")
    for case in flags.case:
        uniform = [train(case, "uniform", seed, flags.out) for seed in flags.seed]
        for name in flags.curriculum:
            taught = [train(case, name, seed, flags.out) for seed in flags.seed]
            print(row(case, name, taught, uniform), flush=True)


if __name__ == "__main__":
    main()
