"""What the commands know of one model that can be trained on puzzles."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from serving.formats.puzzle import PANEL_SIDE


@dataclass(frozen=True)
class Recipe:
    """The defaults that a model and size bring.

    A run ends at `steps` or after `epochs`, whichever is sooner, but not before `least_steps`.
    """

    batch_size: int
    steps: int | None
    epochs: int
    supervision: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    least_steps: int = 0


@dataclass(frozen=True)
class Solver:
    """One model. Planning reads this, and not the library, which would load TensorFlow.

    Attributes:
        name: Its name for `--model` and for `keras_relational.models.build`.
        recipes: Its defaults in each size that it comes in.
        reads: The `--set` keys that it reads and that some other models do not.
        families: The only families that it serves, or None if it serves all.
        slots: Whether it learns from `slot_labels`, and so only one family's places of shapes.
        task: The class that trains it, as `MODULE:NAME`.
        fine_tuning: The settings that `--init` brings.
        comparators_encoder: The sizes in which it has `comparator`'s encoder, and shares its β-VAE.
        side: The pixels along each side of the panels that it takes.
        any_matrix: Whether it takes 2 x 2 and 2 x 3 matrices as well as 3 x 3, and colours.
        eight_candidates: Whether it takes exactly 8 candidates.
    """

    name: str
    recipes: Mapping[str, Recipe]
    reads: tuple[str, ...] = ()
    families: tuple[str, ...] | None = None
    slots: bool = False
    task: str = "training.tasks.puzzles:PuzzleTask"
    fine_tuning: Mapping[str, Any] = field(default_factory=dict)
    comparators_encoder: tuple[str, ...] = ()
    side: int = PANEL_SIDE
    any_matrix: bool = False
    eight_candidates: bool = False


def compact(steps: int, **settings: Any) -> Recipe:
    """Returns the usual recipe of a model that learns on two processor cores."""
    return Recipe(batch_size=16, steps=steps, epochs=20, settings=settings)
