"""Curricula that take the categories in an order set beforehand."""

from collections.abc import Sequence

import numpy as np

from serving.common.cli import note
from serving.common.errors import UserError
from training.common.fields import plain_name
from training.curricula.curriculum import Curriculum, Feedback

#: The relations, by how many of a line's panels the rule combines, and how.
_EASIEST_FIRST = (
    *("constant", "progression", "consistent_union", "distribute_three"),
    *("OR", "AND", "XOR", "arithmetic"),
)


class Fixed(Curriculum):
    """Gives each stage an equal part of the run. A stage starts with a lesson.

    Args:
        stages: Boolean `(stages, categories)`. A stage's categories have equal shares.
    """

    def __init__(self, stages: np.ndarray) -> None:
        self._stages, self.state_arrays = stages, {"progress": np.array(0.0)}

    def mixture(self) -> np.ndarray:
        count = len(self._stages)
        stage = self._stages[min(int(self.state_arrays["progress"] * count + 1e-9), count - 1)]
        return stage / stage.sum()

    def observe(self, feedback: Feedback) -> dict[str, float]:
        self.state_arrays["progress"] = np.array(feedback.progress)
        return {}


def easy_to_hard(order: str, categories: Sequence[str]) -> Fixed:
    """Bengio's curriculum: adds a group at a time, and gives all of them the second half.

    The groups are the stages of `order`, or else the relations.
    """
    if order:
        groups = parse_stages(order, categories)
    else:
        relations = np.array([name.split()[-1] for name in categories])
        groups = relations == np.array(_EASIEST_FIRST)[:, None]  # (relations, categories)
        if not groups.any():
            note(
                "warning: easy-to-hard does not know which of these categories are easy, and so "
                'samples uniformly; list them from the easiest, as in --set order="2, 1, 3"'
            )
    widening = np.logical_or.accumulate(groups[groups.any(axis=1)])
    partial = widening[~widening.all(axis=1)]
    return Fixed(np.vstack([partial, np.ones((max(len(partial), 1), len(categories)), bool)]))


def parse_stages(order: str, categories: Sequence[str]) -> np.ndarray:
    """Reads `"1, 2, 1 + 2"`, in which a category is a name, a number from 1, or `all`."""
    places = np.eye(len(categories), dtype=bool)
    known = {str(number): place for number, place in enumerate(places, 1)}
    known["all"] = np.ones(len(categories), bool)
    # A user's category may itself be called "2", and then the name comes before the number.
    known |= {plain_name(name): place for name, place in zip(categories, places, strict=True)}
    stages = [[plain_name(word) for word in stage.split("+")] for stage in order.split(",")]
    if unknown := [word for stage in stages for word in stage if word not in known]:
        listed = ", ".join(f"{number} is {name}" for number, name in enumerate(categories, 1))
        raise UserError(
            f'--set order={order}: {unknown[0]!r} is no category; write order="1, 2, 1 + 2" '
            f"with names, numbers or all, where {listed}"
        )
    return np.array([np.any([known[word] for word in stage], axis=0) for stage in stages])
