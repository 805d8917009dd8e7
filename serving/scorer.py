"""Scores answer candidates with an exported model."""

import os
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from serving import model_folder
from serving.errors import UserError
from serving.formats.puzzle import CONTEXT_PANELS, MAX_CANDIDATES, PANEL_SIDE
from serving.runtimes import Runtime, load_runtime

#: Larger batches are run in pieces, which bounds the memory that a call takes.
_PIECE = 32


@dataclass(frozen=True, eq=False)
class Result:
    """The scores of one puzzle, or of a batch along a leading axis.

    Attributes:
        answer: The best candidate, counted from 0.
        probabilities: float32 `(n,)`, summing to 1.
        logits: float32 `(n,)`.
    """

    answer: int | np.ndarray
    probabilities: np.ndarray
    logits: np.ndarray


class Scorer:
    """A loaded puzzle model. Make one with `Scorer.load`.

    Attributes:
        card: The model's `card.json`: its data, supervision and measured results.
    """

    def __init__(self, runtime: Runtime, card: dict[str, Any]) -> None:
        self._runtime = runtime
        self.card = card

    @classmethod
    def load(cls, model: str | os.PathLike[str], runtime: str = "onnx") -> Self:
        """Loads a model.

        Args:
            model: A shipped name, a version folder such as `export/1`, or a folder above
                it, for the newest version.
            runtime: `"onnx"`, or `"tensorflow"` for the SavedModel.

        Raises:
            UserError: The folder is missing, damaged, too new or no puzzle model.
        """
        folder = model_folder.find(model)
        card = model_folder.read_card(folder)
        if card.get("kind") != "puzzle":
            raise UserError(f"{folder}: is not a puzzle model; run it with its runtime directly")
        return cls(load_runtime(runtime, folder, card), card)

    def score(self, context: ArrayLike, candidates: ArrayLike) -> Result:
        """Scores one puzzle, or a batch along a leading axis.

        Args:
            context: Integers from 0 to 255, `(8, 160, 160)` in reading order; white is 255.
            candidates: Likewise, `(n, 160, 160)` with `n` from 1 to 64.

        Raises:
            UserError: The shapes or the values are not as above.
        """
        context, candidates = _pixels("context", context), _pixels("candidates", candidates)
        if context.shape[:-3] != candidates.shape[:-3] or context.shape[-3] != CONTEXT_PANELS:
            raise UserError(
                f"expected {CONTEXT_PANELS} context panels for each set of candidates, but "
                f"context has shape {context.shape} and candidates {candidates.shape}"
            )
        count, fixed = candidates.shape[-3], self.card["inputs"]["candidates"]["shape"][1]
        if count > MAX_CANDIDATES or fixed not in (None, count):
            allowed = f"exactly {fixed}" if fixed else f"at most {MAX_CANDIDATES}"
            raise UserError(f"got {count} candidates; this model takes {allowed}")
        if context.ndim == 3:
            batch = self._score_batch(context[None], candidates[None])
            return Result(int(batch.logits[0].argmax()), batch.probabilities[0], batch.logits[0])
        return self._score_batch(context, candidates)

    def _score_batch(self, context: np.ndarray, candidates: np.ndarray) -> Result:
        pieces = [
            self._runtime(
                {"context": context[i : i + _PIECE], "candidates": candidates[i : i + _PIECE]}
            )
            for i in range(0, len(context), _PIECE)
        ]
        probabilities, logits = (
            np.concatenate([piece[name] for piece in pieces])
            for name in ("probabilities", "logits")
        )
        return Result(logits.argmax(axis=-1), probabilities, logits)


def _pixels(name: str, value: ArrayLike) -> np.ndarray:
    array = np.asarray(value)
    if array.ndim not in (3, 4) or array.shape[-2:] != (PANEL_SIDE, PANEL_SIDE) or not array.size:
        raise UserError(
            f"{name} has shape {array.shape}; expected (panels, {PANEL_SIDE}, {PANEL_SIDE}), "
            "or a batch of those, and not empty"
        )
    if array.dtype != np.uint8 and (
        array.dtype.kind not in "iu" or array.min() < 0 or array.max() > 255
    ):
        raise UserError(
            f"{name} ({array.dtype}) does not hold integers from 0 to 255; "
            "pass uint8, with 255 for white"
        )
    return np.ascontiguousarray(array, np.uint8)
