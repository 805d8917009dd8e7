"""Which puzzles a solver takes, as its card says, and its inputs for them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from serving import doubts
from serving.common.errors import UserError
from serving.formats.fitting import fit_panels, is_coloured, to_rgb
from serving.formats.gap import gap_last
from serving.formats.puzzle import MATRIX_SHAPES, MAX_CANDIDATES, Puzzle, matrix_name

#: What a refusal advises, since the model `general` takes every shape of puzzle.
_USE_GENERAL = "use the model general"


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

    def takes(self, context_panels: int, candidates: int) -> bool:
        return context_panels in self.context_panels and self.candidates in (None, candidates)

    def of_puzzle(self, puzzle: Puzzle) -> dict[str, np.ndarray]:
        """Returns the inputs for a batch of this one puzzle. Its panels may have any size."""
        puzzle, count = gap_last(puzzle), len(puzzle.context)
        try:
            self._check_counts(count, len(puzzle.candidates))
        except UserError as error:
            raise UserError(f"{puzzle.source or 'the puzzle'}: {error}") from None
        if self.colour and puzzle.colours is not None:
            return self._fitted(puzzle.colours[None, :count], puzzle.colours[None, count:])
        return self._fitted(puzzle.context[None], puzzle.candidates[None])

    def of_arrays(self, context: np.ndarray, candidates: np.ndarray) -> dict[str, np.ndarray]:
        """Returns the inputs for uint8 batches `(puzzles, panels, height, width)`, or in colour."""
        if context.shape[:1] + context.shape[2:] != candidates.shape[:1] + candidates.shape[2:]:
            raise UserError(
                "expected a context for each set of candidates, with panels of the same size, but "
                f"context has shape {context.shape} and candidates {candidates.shape}"
            )
        self._check_counts(context.shape[1], candidates.shape[1])
        if not self.any_size and context.shape[2:] != self.panel_shape:
            raise UserError(
                f"a panel has shape {context.shape[2:]}, but {self.name} takes "
                f"{self.panel_shape}; resize the panels, or {_USE_GENERAL}"
            )
        if context.ndim - is_coloured(context) != 4:
            raise UserError(f"context has shape {context.shape}; expected a batch of panels")
        return self._fitted(context, candidates)

    def blind_spots(self, panels: np.ndarray) -> list[str]:
        """Warns of what the model cannot see in one puzzle's panels."""
        if self.colour or not is_coloured(panels):
            return []
        return doubts.unseen_colours(to_rgb(panels))

    @property
    def panel_shape(self) -> tuple[int, ...]:
        return (self.side, self.side, 3) if self.colour else (self.side, self.side)

    def _check_counts(self, context_panels: int, candidates: int) -> None:
        if context_panels not in MATRIX_SHAPES:
            raise UserError(
                f"got {context_panels} context panels; a matrix has 3 if it is 2 x 2, "
                "5 if it is 2 x 3, or 8 if it is 3 x 3"
            )
        if context_panels not in self.context_panels:
            kinds = " and ".join(map(matrix_name, self.context_panels))
            raise UserError(
                f"got a {matrix_name(context_panels)} matrix, but {self.name} takes only {kinds}; "
                f"{_USE_GENERAL}"
            )
        if candidates > MAX_CANDIDATES:
            raise UserError(f"got {candidates} candidates; a model takes at most {MAX_CANDIDATES}")
        if self.candidates not in (None, candidates):
            raise UserError(
                f"got {candidates} candidates, but {self.name} takes exactly {self.candidates}; "
                f"{_USE_GENERAL}"
            )

    def _fitted(self, context: np.ndarray, candidates: np.ndarray) -> dict[str, np.ndarray]:
        if context.shape[2:] == self.panel_shape:
            return {"context": context, "candidates": candidates}
        # Whole puzzles are fitted, as in training, so that all panels get the same paper.
        puzzles = np.concatenate([context, candidates], axis=1)
        panels = np.stack([fit_panels(puzzle, self.side, self.colour) for puzzle in puzzles])
        count = context.shape[1]
        return {"context": panels[:, :count].copy(), "candidates": panels[:, count:].copy()}
