"""What the FRAR paper's studies share: their puzzles, their teachers and a run's setting."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from training.commands import puzzle_command
from training.commands.request import Request
from training.studies.findings import Cell
from training.studies.lab import Lab, Run, Trial

TYPE_AND, SIZE_AND = "shape type AND", "shape size AND"
#: The settings of a compact run.
COMPACT: dict[str, Any] = {"test_size": 1000, "lesson_steps": 50, "validation_size": 192}
#: A curriculum that learns during the run gets shorter lessons, so that it has tens of rewards.
_SHORT_LESSONS = {"lesson_steps": 25, "validation_size": 96}

#: A curriculum's flag and settings, by its name in the tables.
UNIFORM, TEACHER, PAPERS_TEACHER = "uniform", "teacher", "the paper's teacher"
_TEACHERS: dict[str, dict[str, Any]] = {
    TEACHER: {"teacher": "practised"},  # named, since the paper size brings the paper's teacher
    PAPERS_TEACHER: {"teacher": "paper", "teacher_reward": "accuracy"},
}


def two_rules(distracted: bool) -> dict[str, Any]:
    """D1 and D2 of section 5.3, or D3 and D4, in which the other attribute varies at random."""
    return {
        "triples": f"{TYPE_AND},{SIZE_AND}",
        "most_rules": 1,
        "distractors": "shape size,shape type",
        "distraction": int(distracted),
    }


def trial(
    lab: Lab,
    curriculum: str = UNIFORM,
    *,
    family: str = "pgm",
    model: str = "len",
    supervision: str = "attributes",
    request: Request | None = None,
    seeds: int = 1,
    steps: int = 600,
    **settings: Any,
) -> Trial:
    """Adds a model, a curriculum and a length to `request`, which may name the data.

    `steps` is for the compact size. At the paper's, attributes are never labelled.
    """
    shared = dict(_TEACHERS.get(curriculum, {}))
    name = "ddpg" if curriculum in _TEACHERS else curriculum
    if lab.compact:
        shared |= COMPACT
        if curriculum in (PAPERS_TEACHER, "learning-to-teach"):
            shared |= _SHORT_LESSONS
    else:
        supervision = "answers" if supervision == "attributes" else supervision
    request = replace(
        request or Request(),
        model=model,
        curriculum=name,
        supervision=supervision,
        settings=shared | settings,
    )
    request = replace(request, steps=steps) if lab.compact else replace(request, epochs=30)
    return Trial(partial(puzzle_command.plan_request, family), request, seeds)


def by_category(row: str, column: str, runs: Sequence[Run], category: str) -> Cell:
    return Cell.of(row, column, runs, "test_accuracy_by_category", group=category)


def seconds(row: str, runs: Sequence[Run]) -> Cell:
    """The wall time of training, with its validation passes and the curriculum's own work."""
    return Cell.of(row, "seconds", runs, "training_seconds")
