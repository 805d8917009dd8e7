"""Which puzzles a solver takes, as its card says, and its inputs for them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from serving.common.errors import UserError
from serving.formats.fitting import fit_panels
from serving.formats.gap import gap_last
from serving.formats.puzzle import MATRIX_SHAPES, MAX_CANDIDATES, Puzzle, matrix_name


class Shape(NamedTuple):
    """A puzzle's numbers of panels, and a panel's shape unless any solver would resize it."""

    context: int
    candidates: int
    panel: tuple[int, ...] = ()

    @classmethod
    def of(cls, context: np.ndarray, candidates: np.ndarray) -> Self:
        """Takes batches `(puzzles, panels, height, width)`, or the same in colour."""
        if len(context) != len(candidates):
            raise UserError(f"got {len(context)} contexts but {len(candidates)} sets of candidates")
        if context.shape[2:] != candidates.shape[2:]:
            raise UserError(
                f"a context panel has shape {list(context.shape[2:])} but a candidate "
                f"{list(candidates.shape[2:])}; give them one size"
            )
        return cls(context.shape[1], candidates.shape[1], context.shape[2:])


def _use_general(shape: Shape) -> str:
    return "use the model general"


@dataclass(frozen=True)
class Intake:
    """The shapes that one solver takes.

    Attributes:
        name: What messages call the solver.
        context_panels: The numbers of context panels that it takes.
        candidates: The number of candidates, if its design fixes that.
        side: The pixels along each side of a panel in its graph.
        colour: Whether its graph takes RGB.
        any_size: Whether it learned from resized panels, and so takes arrays of any size.
    """

    name: str
    context_panels: tuple[int, ...]
    candidates: int | None
    side: int
    colour: bool
    any_size: bool

    @classmethod
    def of(cls, card: dict[str, Any], name: str | None = None) -> Self:
        context, candidates = (card["inputs"][key]["shape"] for key in ("context", "candidates"))
        return cls(
            name=name or "this model",
            context_panels=tuple(card.get("context_panels", context[1:2])),
            candidates=candidates[1],
            side=context[2],
            colour=len(context) == 5,
            any_size=card.get("any_size", False),
        )

    @property
    def panel_shape(self) -> tuple[int, ...]:
        return (self.side, self.side, 3) if self.colour else (self.side, self.side)

    def objection(self, shape: Shape) -> str | None:
        """Says why this solver does not take a shape that another may."""
        if shape.context not in self.context_panels:
            kind = matrix_name(shape.context)
            kinds = " and ".join(map(matrix_name, self.context_panels))
            return f"got a {kind} matrix, but {self.name} takes only {kinds} matrices"
        if self.candidates not in (None, shape.candidates):
            got = f"got {shape.candidates} candidates"
            return f"{got}, but {self.name} takes exactly {self.candidates}"
        if not self.any_size and shape.panel not in ((), self.panel_shape):
            got = f"got panels of shape {list(shape.panel)}"
            return f"{got}, but {self.name} needs them resized to {list(self.panel_shape)}"
        return None

    def check(self, shape: Shape, advice: Callable[[Shape], str] = _use_general) -> None:
        """Refuses a shape that this solver does not take. `advice` names one that does."""
        if shape.context not in MATRIX_SHAPES:
            raise UserError(
                f"got {shape.context} context panels; a matrix has 3 if it is 2 x 2, "
                "5 if it is 2 x 3, or 8 if it is 3 x 3"
            )
        if shape.candidates > MAX_CANDIDATES:
            raise UserError(f"got {shape.candidates} candidates; give at most {MAX_CANDIDATES}")
        if objection := self.objection(shape):
            raise UserError(f"{objection}; {advice(shape)}")

    def of_puzzle(
        self, puzzle: Puzzle, advice: Callable[[Shape], str] = _use_general
    ) -> dict[str, np.ndarray]:
        """Returns the inputs for a batch of this one puzzle. Its panels may have any size."""
        puzzle, count = gap_last(puzzle), len(puzzle.context)
        try:
            self.check(Shape(count, len(puzzle.candidates)), advice)
        except UserError as error:
            raise UserError(f"{puzzle.source or 'the puzzle'}: {error}") from None
        if self.colour and puzzle.colours is not None:
            return self.fit(puzzle.colours[None, :count], puzzle.colours[None, count:])
        return self.fit(puzzle.context[None], puzzle.candidates[None])

    def fit(self, context: np.ndarray, candidates: np.ndarray) -> dict[str, np.ndarray]:
        """Returns the inputs for uint8 batches whose shape has been checked."""
        if context.shape[2:] == self.panel_shape:
            return {"context": context, "candidates": candidates}
        # Whole puzzles are fitted, as in training, so that all panels get the same paper.
        puzzles = np.concatenate([context, candidates], axis=1)
        panels = np.stack([fit_panels(puzzle, self.side, self.colour) for puzzle in puzzles])
        count = context.shape[1]
        return {"context": panels[:, :count].copy(), "candidates": panels[:, count:].copy()}
