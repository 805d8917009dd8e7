"""Scores answer candidates with an exported model."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from serving import doubts, model_folder, trained_on
from serving.common.errors import UserError
from serving.explanation import Explanation, explain, explain_general, explain_heads
from serving.formats.fitting import is_coloured, to_rgb
from serving.formats.gap import gap_last
from serving.formats.puzzle import CONTEXT_PANELS, Puzzle, letter_of
from serving.intake import Intake, Shape
from serving.runtimes import Outputs, in_batches, load_runtime


@dataclass(frozen=True, eq=False)
class Result:
    """The scores of one puzzle, or of a batch along a leading axis.

    Attributes:
        answer: The best candidate, counted from 0.
        probabilities: float32 `(n,)`, summing to 1.
        logits: float32 `(n,)`.
        explanation: The rules and what each candidate breaks; None if the model cannot say,
            or does not know the panels. For a batch, a list.
        warnings: Reasons not to trust the answer. For a batch, a list of such tuples.
        outputs: All of the model's outputs, by name.
        model: The name of the model that answered.
        version: Its version, if its folder is numbered.
    """

    answer: int | np.ndarray
    probabilities: np.ndarray
    logits: np.ndarray
    explanation: Any = None
    warnings: Any = ()
    outputs: dict[str, np.ndarray] = field(default_factory=dict, repr=False)
    model: str | None = None
    version: str | None = None

    @property
    def pinned_name(self) -> str:
        """A name such as `raven:2`, or the model's alone if its folder has no number."""
        return f"{self.model}:{self.version}" if self.version else str(self.model)

    def of(self, puzzle: Puzzle, model: str | None, version: str | None = None) -> Self:
        """Adds the warnings from reading a puzzle, and the model that scored it."""
        warnings = (*puzzle.warnings, *self.warnings)
        return replace(self, warnings=warnings, model=model, version=version)

    def to_dict(self, puzzle: Puzzle) -> dict[str, Any]:
        """Returns what `score --json` prints of this puzzle, and `/score` replies."""
        return {
            "source": puzzle.source,
            "answer": self.answer,
            "letter": letter_of(int(self.answer)),
            "probabilities": self.probabilities.tolist(),
            "model": self.model,
            "version": self.version,
            "explanation": self.explanation and self.explanation.to_dict(),
            "warnings": self.warnings,
            "target": puzzle.answer,
        }


class Scorer:
    """A loaded puzzle model. Make one with `Scorer.load`.

    Attributes:
        card: The model's `card.json`: its data, supervision and measured results.
        name: What results call the model.
        version: Its version, if its folder is numbered.
    """

    def __init__(self, folder: Path, runtime: str, threads: int | None, optimise: bool) -> None:
        self.card = card = model_folder.read_card(folder)
        if card.get("kind") != "puzzle":
            raise UserError(f"{folder}: is not a puzzle model; run it with its runtime directly")
        self.name, self.version = model_folder.name_and_version(folder)
        self._runtime = load_runtime(runtime, folder, card, threads, optimise)
        self._intake, self._trained_on = Intake.of(card, self.name), trained_on.read(folder, card)

    @classmethod
    def load(
        cls, model: str | os.PathLike[str], runtime: str = "onnx", *, threads: int | None = None
    ) -> Self:
        """Loads a model.

        Args:
            model: A shipped name, a version folder such as `export/1`, or a folder above
                it, for the newest version. `NAME:VERSION` pins one.
            runtime: `"onnx"`, or `"tensorflow"` for the SavedModel.
            threads: How many threads ONNX Runtime uses; by default, one a core.

        Raises:
            UserError: The folder is missing, damaged, too new or no puzzle model.
        """
        return cls(model_folder.find(model), runtime, threads, optimise=True)

    def score(self, context: ArrayLike, candidates: ArrayLike) -> Result:
        """Scores one puzzle, or a batch along a leading axis.

        Args:
            context: Integers from 0 to 255, `(c, height, width)` in reading order; white is 255.
                A last axis of 3 or 4 holds colours. The card says which shapes the model takes.
            candidates: Likewise, `(n, height, width)` with `n` from 1 to 64.

        Raises:
            UserError: The shapes or the values are not as above.
        """
        context, candidates = _pixels("context", context), _pixels("candidates", candidates)
        single = context.ndim - is_coloured(context) == 3
        if single:
            context, candidates = context[None], candidates[None]
        self._intake.check(Shape.of(context, candidates))
        if context.ndim - is_coloured(context) != 4:
            raise UserError(f"context has shape {context.shape}; expected a batch of panels")
        inputs = self._intake.fit(context, candidates)
        outputs, each = in_batches(self._runtime, inputs), []
        for row, halves in enumerate(zip(context, candidates, strict=True)):
            colours = np.concatenate(halves) if is_coloured(context) else None
            each.append(read_result(self.card, inputs, outputs, row, colours))
        if single:
            return replace(each[0], model=self.name, version=self.version)
        return Result(
            answer=outputs["logits"].argmax(axis=-1),
            probabilities=outputs["probabilities"],
            logits=outputs["logits"],
            explanation=[result.explanation for result in each],
            warnings=[result.warnings for result in each],
            outputs=outputs,
            model=self.name,
            version=self.version,
        )

    def score_puzzle(self, puzzle: Puzzle) -> Result:
        """Scores a puzzle that was read from a file, with its panels resized to suit the model."""
        inputs = self._intake.of_puzzle(puzzle)
        outputs = self._runtime(inputs)
        result = read_result(self.card, inputs, outputs, 0, puzzle.colours, puzzle.candidate_names)
        return result.of(puzzle, self.name, self.version)

    def was_trained_on(self, puzzle: Puzzle) -> bool:
        """Whether these very panels were among the files that the model learned from."""
        if not len(known := self._trained_on):
            return False
        digest = trained_on.digest(gap_last(puzzle).panels, len(puzzle.context))
        return bool(known[known.searchsorted(digest) % len(known)] == digest)


def read_result(
    card: dict[str, Any],
    inputs: dict[str, np.ndarray],
    outputs: Outputs,
    row: int = 0,
    colours: np.ndarray | None = None,
    candidate_names: Sequence[str] | None = None,
) -> Result:
    """Explains one row of a batch, and warns of it. `colours` are its panels, if they had any."""
    context, candidates = inputs["context"][row], inputs["candidates"][row]
    outputs = {name: x[row] for name, x in outputs.items()}
    answer, warnings = int(outputs["logits"].argmax()), doubts.blank(context, candidates)
    explanation: Explanation | None = None
    fit = outputs.get("fit_probabilities")
    if names := card.get("explanation"):
        warnings += doubts.unfamiliar(names["family"], outputs["familiarity"], candidate_names)
        if outputs["familiarity"][:CONTEXT_PANELS].min() >= 0.5:
            explanation = explain(names, outputs)
            warnings = warnings or doubts.unsolved(explanation, answer)
    elif card.get("heads") or fit is not None:
        data = card.get("data") or {}
        if "generator_version" in data:  # it has seen drawings alone
            warnings += doubts.no_drawings(context, candidates)
        if not warnings:
            if names := card.get("heads"):
                explanation = explain_heads(names, outputs)
            else:
                known = data.get("inherited", {}) | data
                explanation = explain_general(known.get("rule_names", ()), outputs)
            if fit is None:
                warnings = doubts.unsolved(explanation, answer)
            else:
                warnings = doubts.poor_fit(fit[answer])
    strict = fit is not None
    warnings = warnings or doubts.undecided(outputs["probabilities"], candidate_names, strict)
    if colours is not None and not is_coloured(context):
        warnings = doubts.unseen_colours(to_rgb(colours)) + warnings
    scores = (outputs["probabilities"], outputs["logits"])
    return Result(answer, *scores, explanation, tuple(warnings), outputs)


def _pixels(name: str, value: ArrayLike) -> np.ndarray:
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise UserError(f"the panels of {name} differ in size; give them all one") from error
    if array.ndim - is_coloured(array) not in (3, 4) or not array.size:
        raise UserError(
            f"{name} has shape {array.shape}; expected (panels, height, width), "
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
