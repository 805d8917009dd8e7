"""Tells a solver from any other model, and which panels it is served with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import keras
import tensorflow as tf

from serving.common.errors import UserError
from serving.formats.puzzle import CONTEXT_PANELS, MATRIX_SHAPES, PANEL_SIDE

PANELS = ("context", "candidates")
#: The input that tells real context panels from padding. A served batch has no padding.
CONTEXT_COUNT = "context_count"
#: What the solvers of PGM and RAVEN take.
CLASSIC_SHAPES = {
    "context": (None, CONTEXT_PANELS, PANEL_SIDE, PANEL_SIDE),
    "candidates": (None, None, PANEL_SIDE, PANEL_SIDE),
}


@dataclass(frozen=True)
class SolverInputs:
    """The panels that an exported solver takes.

    Attributes:
        specs: The served `context` and `candidates`, which are uint8 whatever the model takes.
        context_panels: The numbers of context panels that it is meant for.
        any_size: Whether a scorer may resize arrays of another size for it.
    """

    specs: tuple[tf.TensorSpec, ...]
    context_panels: tuple[int, ...]
    any_size: bool

    @classmethod
    def of(
        cls,
        model: keras.Model,
        inputs: Mapping[str, tf.TensorSpec],
        context_panels: Sequence[int] | None = None,
    ) -> Self | None:
        """Returns None if the model is no solver.

        Args:
            model: The model.
            inputs: Its inputs by name.
            context_panels: The numbers of context panels that it was trained on, if known.
        """
        if set(inputs) - {CONTEXT_COUNT} != set(PANELS) or not _gives_logits(model):
            return None
        context, candidates = (inputs[name].shape for name in PANELS)
        if (
            context.is_compatible_with(CLASSIC_SHAPES["context"])
            and candidates.is_compatible_with(CLASSIC_SHAPES["candidates"])
            and CONTEXT_COUNT not in inputs
            and tuple(context_panels or [CONTEXT_PANELS]) == (CONTEXT_PANELS,)
        ):
            specs = _served(CONTEXT_PANELS, candidates[1], (PANEL_SIDE, PANEL_SIDE))
            return cls(specs, (CONTEXT_PANELS,), any_size=False)

        # Floats of another shape may well be embeddings, unless the model was trained on puzzles.
        takes_pixels = context_panels or all(inputs[name].dtype == tf.uint8 for name in PANELS)
        if not (takes_pixels and _holds_matrices(context) and context[2:] == candidates[2:]):
            return None
        possible = [count for count in MATRIX_SHAPES if context[1] in (None, count)]
        if not set(context_panels or []) <= set(possible):
            raise UserError(
                f"{model.name} takes contexts of {possible} panels, so its card cannot list "
                f"{context_panels}; correct context_panels"
            )
        specs = _served(context[1], candidates[1], context[2:])
        return cls(specs, tuple(sorted(context_panels or possible)), any_size=True)


def _served(context: Any, candidates: Any, panel: Sequence[int]) -> tuple[tf.TensorSpec, ...]:
    return (
        tf.TensorSpec((None, context, *panel), tf.uint8, "context"),
        tf.TensorSpec((None, candidates, *panel), tf.uint8, "candidates"),
    )


def _holds_matrices(shape: tf.TensorShape) -> bool:
    """Tells whether a shape is a batch of contexts with square panels, grey or in RGB."""
    if shape.rank not in (4, 5):
        return False
    _, panels, height, width, *colours = shape
    square = height is not None and height == width
    return square and colours in ([], [3]) and panels in (None, *MATRIX_SHAPES)


def _gives_logits(model: keras.Model) -> bool:
    """A subclassed model's outputs are not known until it is called, so it is believed."""
    if not getattr(model, "outputs", None) or isinstance(model, keras.Sequential):
        return True
    logits = model.output.get("logits") if isinstance(model.output, Mapping) else model.output
    return len(getattr(logits, "shape", ())) == 2
