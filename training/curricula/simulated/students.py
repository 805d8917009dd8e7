"""How simulated students learn, and the noisy feedback that they give.

A category's *experience* grows with its share of the mixture, and its *skill*, the part of its
puzzles that the student can solve, is an S-shaped curve of that. Time runs from 0 to 1.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from keras_relational.teacher.state import TeacherState
from training.curricula.curriculum import Feedback

#: A number for all, or an array that broadcasts to `(students, categories)`.
Trait = Any


@dataclass(frozen=True)
class Students:
    """A class of students with one timetable. The defaults make every category alike.

    Attributes:
        size: The number of students.
        turns: The turns in a lesson. Only the last has a validation pass.
        rate: The experience that the uniform share brings in a run. At 1 skill is halfway.
        steepness: The exponent of the curve of skill. Above 1 it starts with a plateau.
        warm_up: The part of the run that passes, under any mixture, before learning is half as
            fast as it gets. A real student spends it on learning to see.
        ceiling: The most skill. A category that cannot be learned has 0.
        head_start: The experience at the start.
        returns: Experience grows with the share to this power.
        transfer: The part of a category's experience that comes from all of them.
        forgetting: How fast the experience of a category that is left out decays.
        needs: `(students, categories, categories)`: 1 where the first waits for the second.
        wrong: The part of the training labels that are wrong.
        wrong_in_validation: The part of the validation labels that are.
        harm: How much wrong labels slow all learning, and undo their own category's.
        memorising: As `rate`, for learning the training labels by heart, right or wrong.
        weight: How much the category counts, in validation and in the end. Irrelevant ones have 0.
        chance: The accuracy of guessing.
        doubt: How far confidence lags behind skill. At 1 it does not.
        jitter: The variance of a guess's confidence, as a part of the most that it could be.
        overlap: The part of a category's examples that were drawn for the other categories.
        frequency: How often a puzzle drawn for any category is also in this one, against the usual.
        examples: The training examples of a category in a run, under uniform sampling.
        validation: The validation examples of a category of weight 1.
    """

    size: int
    categories: int
    lessons: int = 40
    turns: int = 1
    rate: Trait = 2.0
    steepness: Trait = 2.0
    warm_up: Trait = 0.0
    ceiling: Trait = 1.0
    head_start: Trait = 0.0
    returns: Trait = 0.85
    transfer: Trait = 0.2
    forgetting: Trait = 0.5
    needs: np.ndarray | None = None
    wrong: Trait = 0.0
    wrong_in_validation: Trait = 0.0
    harm: Trait = 1.0
    memorising: Trait = 0.0
    weight: Trait = 1.0
    chance: Trait = 0.125
    doubt: Trait = 1.5
    jitter: Trait = 0.1
    overlap: Trait = 0.0
    frequency: Trait = 1.0
    examples: Trait = 2000
    validation: Trait = 20

    @property
    def shape(self) -> tuple[int, int]:
        return self.size, self.categories


class Minds:
    """What the students have learned.

    It uses arithmetic operators alone, so that mixtures may be tensors and be differentiated.
    """

    def __init__(self, students: Students, convert: Callable[[np.ndarray], Any] = np.asarray):
        self._students, self._progress = students, 0.0
        self._experience = convert(np.full(students.shape, 1e-3) + students.head_start)
        self._exposure = convert(np.zeros(students.shape))
        self._averaging = convert(np.full((students.categories, 1), 1 / students.categories))

    @property
    def skill(self) -> Any:
        return self._mastery * self._students.ceiling

    @property
    def memorised(self) -> Any:
        """The part of the training labels that are known by heart."""
        return _s_curve(self._exposure, 2.0)

    @property
    def errors(self) -> Any:
        """Each student's lack of skill, over the categories that count: `(students, 1)`."""
        weight = np.broadcast_to(self._students.weight, self._students.shape)
        return self._mean((1 - self.skill) * (weight / weight.mean(axis=1, keepdims=True)))

    @property
    def _mastery(self) -> Any:
        return _s_curve(self._experience, self._students.steepness)

    def learn(self, mixture: Any) -> None:
        """Trains for one turn."""
        traits, mastery = self._students, self._mastery
        time = 1 / (traits.lessons * traits.turns)
        # An example that is drawn for one category also teaches the others that it is in.
        attention = (1 - traits.overlap) * mixture * traits.categories + traits.overlap
        dose = (attention + 0.05) ** traits.returns - 0.05**traits.returns

        useful = dose * (1 - traits.wrong) ** 2 * (1 - self.memorised)
        # A category helps the others less once it is mastered, and not at all if it is hopeless.
        shared = self._mean(useful * traits.ceiling * (1 - 0.7 * mastery))
        gain = (useful * (1 - traits.transfer) + shared * traits.transfer) * traits.rate
        gain /= 1 + self._mean(attention * traits.wrong) * traits.harm
        self._progress += time
        gain /= 1 + (traits.warm_up / self._progress) ** 4
        if traits.needs is not None:
            lacking = ((1 - mastery)[:, None, :] @ traits.needs.transpose(0, 2, 1))[:, 0]
            gain *= 1 - 0.95 * lacking
        decay = traits.forgetting / (1 + 9 * attention**2) + dose * traits.wrong * traits.harm
        self._experience = (self._experience + time * gain) / (1 + time * decay)
        self._exposure = self._exposure + time * attention * traits.memorising

    def _mean(self, values: Any) -> Any:
        return values @ self._averaging


def _s_curve(values: Any, steepness: Trait) -> Any:
    return 1 - 1 / (1 + values**steepness)


class Classroom:
    """Students in a run, measured on as few examples as real ones are."""

    def __init__(self, students: Students, rng: np.random.Generator) -> None:
        self.minds, self._students, self._rng, self._turn = Minds(students), students, rng, 0
        counts = students.validation * students.weight * students.frequency
        self._val_count = np.floor(counts + rng.random(students.shape))
        # The validation examples stay the same, and so does a part of their luck.
        self._val_luck = rng.normal(size=students.shape)

    def turn(self, mixture: np.ndarray) -> Feedback:
        """Trains for one turn, and returns the feedback on that turn alone."""
        traits, rng, minds = self._students, self._rng, self.minds
        turns, skill_before = traits.lessons * traits.turns, minds.skill
        minds.learn(mixture)
        self._turn += 1

        attention = self._blurred(mixture) * traits.categories
        drawn = rng.poisson(attention * traits.frequency * traits.examples / turns)
        skill = (skill_before + minds.skill) / 2
        right, misled = skill * (1 - traits.wrong), skill * traits.wrong * (1 - minds.memorised)
        right = right + (1 - right) * minds.memorised
        _, confidence, train_loss = self._measure(
            right, misled, drawn, rng.normal(size=drawn.shape)
        )

        validates = self._turn % traits.turns == 0
        val_count = self._val_count if validates else np.zeros(traits.shape)
        right = minds.skill * (1 - traits.wrong_in_validation)
        misled = minds.skill * traits.wrong_in_validation + 0.5 * minds.memorised * (1 - right)
        luck = (self._val_luck + rng.normal(size=traits.shape)) / np.sqrt(2)
        accuracy, _, val_loss = self._measure(right, misled, val_count, luck)
        progress = self._turn / turns
        return Feedback(progress, drawn, train_loss, confidence, val_loss, accuracy, val_count)

    def _measure(
        self, right: np.ndarray, misled: np.ndarray, count: np.ndarray, luck: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns accuracy, confidence and loss, as means of `count` examples.

        The student knows the label of a part `right`, is sure of another for a part `misled`,
        and guesses the rest.
        """
        traits, chance = self._students, self._students.chance
        right, misled = self._blurred(right), self._blurred(misled)
        error = luck / np.sqrt(np.where(count > 0, count, np.nan))
        accuracy = chance + (1 - chance) * right
        unsure = (1 - right).clip(0) ** (1 / traits.doubt)
        confidence = 1 - (1 - chance) * unsure
        sharpness = np.minimum(traits.jitter + 0.7 * (1 - unsure + misled), 1)
        loss = -np.log(chance) * (unsure**1.2 + misled**2)
        return (
            np.clip(accuracy + error * np.sqrt(accuracy * (1 - accuracy)), 0, 1),
            np.clip(confidence + error * np.sqrt(sharpness * confidence * (1 - confidence)), 0, 1),
            np.maximum(loss - 1.5 * error * np.sqrt(sharpness * loss), 0),
        )

    def _blurred(self, values: np.ndarray) -> np.ndarray:
        overlap = self._students.overlap
        return (1 - overlap) * values + overlap * values.mean(axis=1, keepdims=True)


def teach(
    students: Students, shares: Callable[[TeacherState], np.ndarray], rng: np.random.Generator
) -> np.ndarray:
    """Runs the class under a teacher. Returns its mixtures, `(turns, students, categories)`."""
    room, state = Classroom(students, rng), TeacherState.zeros(*students.shape)
    uniform, mixtures = np.full(students.shape, 1 / students.categories), []
    for turn in range(students.lessons * students.turns):
        mixtures.append(shares(state) if turn else uniform)
        state.update(**vars(room.turn(mixtures[-1])))
    return np.array(mixtures)


def errors_after(
    students: Students, mixtures: Iterable[Any], convert: Callable = np.asarray
) -> Any:
    """Returns each student's final errors, had it been given these mixtures."""
    minds = Minds(students, convert)
    for mixture in mixtures:
        minds.learn(mixture)
    return minds.errors[:, 0]
