"""`python -m training.curricula.practice`: trains a teacher on students that learn in milliseconds.

A real run gives tens of rewards, and DDPG needs thousands.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.special import log_softmax
from tqdm import trange

from serving.common import cli
from training.common import backend
from training.curricula.curriculum import Curriculum, Feedback
from training.settings import Settings

_FEATURES, _CANDIDATES, _BATCH, _VALIDATION = 24, 8, 16, 40


class LinearStudent:
    """Picks one of 8 vectors by a linear score, with weights partly shared by the categories.

    Each student has its own categories, which differ in how fast they can be learned and how
    much they have in common. For half of the students, some have random training labels.
    """

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng, self.categories = rng, int(rng.integers(2, 9))
        common, count = rng.uniform(0.3, 1), self.categories
        own = rng.normal(size=(count, _FEATURES))
        self._truth = common * rng.normal(size=_FEATURES) + np.sqrt(1 - common**2) * own
        self._clarity = np.exp(rng.uniform(-1, 0.3, count))
        self.corrupted = rng.permutation(count) < rng.integers(1, count) * (rng.random() < 0.5)
        self._rate = np.exp(rng.uniform(-4, -2))
        self._shared, self._own = np.zeros(_FEATURES), np.zeros((count, _FEATURES))
        self._held_out = self._draw(np.arange(count).repeat(_VALIDATION))

    def _draw(self, kinds: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        vectors = self._rng.normal(size=(len(kinds), _CANDIDATES, _FEATURES))
        answers = np.einsum("bcf,bf->bc", vectors, self._truth[kinds]).argmax(axis=1)
        return kinds, vectors * self._clarity[kinds, None, None], answers

    def _predict(self, kinds: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        return log_softmax(np.einsum("bcf,bf->bc", vectors, self._shared + self._own[kinds]), 1)

    def _step(self, mixture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        kinds, vectors, answers = self._draw(self._rng.choice(len(mixture), _BATCH, p=mixture))
        random = self._rng.integers(_CANDIDATES, size=_BATCH)
        right = np.eye(_CANDIDATES, dtype=bool)[np.where(self.corrupted[kinds], random, answers)]
        predicted = self._predict(kinds, vectors)
        steps = self._rate / _BATCH * np.einsum("bc,bcf->bf", right - np.exp(predicted), vectors)
        self._shared += steps.sum(axis=0)
        np.add.at(self._own, kinds, steps)
        return kinds, -predicted[right]

    def lesson(self, mixture: np.ndarray, progress: float) -> Feedback:
        steps = [self._step(mixture) for _ in range(10)]
        kinds, losses = map(np.concatenate, zip(*steps, strict=True))
        val_kinds, vectors, answers = self._held_out
        predicted = self._predict(val_kinds, vectors)

        def means(kinds: np.ndarray, values: np.ndarray) -> np.ndarray:
            counts = np.bincount(kinds, minlength=self.categories)
            return np.bincount(kinds, values, self.categories) / np.where(counts, counts, np.nan)

        return Feedback(
            progress=progress,
            drawn=np.bincount(kinds, minlength=self.categories),
            train_loss=means(kinds, losses),
            confidence=means(kinds, np.exp(-losses)),
            val_loss=means(val_kinds, -predicted[np.arange(len(answers)), answers]),
            val_accuracy=means(val_kinds, predicted.argmax(axis=1) == answers),
        )


def teach(curriculum: Curriculum, student: LinearStudent, lessons: int = 20) -> Feedback:
    """Returns how the student stands at the end."""
    for lesson in range(1, lessons + 1):
        feedback = student.lesson(curriculum.mixture(), lesson / lessons)
        curriculum.observe(feedback)
    return feedback


def main(argv: Sequence[str] | None = None) -> int:
    parser = cli.Parser(
        "python -m training.curricula.practice",
        "Trains a teacher on simulated students, and saves it for --set teacher=FILE.",
    )
    flag = parser.add_argument
    flag("--students", type=cli.integer_from(1), default=300, metavar="N", help="default: 300")
    flag("--seed", type=cli.integer_from(0), default=0, metavar="N", help="default: 0")
    flag("--out", type=Path, default=Path("teacher.npz"), metavar="FILE", help="teacher.npz")
    flags = parser.parse_args(argv)
    backend.start()
    from training.curricula.saved_teachers import save_teacher
    from training.curricula.shared_teacher import SharedTeacher

    rng = np.random.default_rng(flags.seed)
    teacher = SharedTeacher(2, Settings(teacher_reward="loss", teacher_updates=2), flags.seed)
    for _ in trange(flags.students, unit="student", disable=None):
        student = LinearStudent(rng)
        teacher.meet(student.categories, int(rng.integers(2**31)))
        teach(teacher, student)
    flags.out.parent.mkdir(parents=True, exist_ok=True)
    save_teacher(teacher, flags.out)
    print(flags.out)
    return 0


if __name__ == "__main__":
    cli.run(main)
