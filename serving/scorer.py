"""Scores answer candidates with an exported model."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from serving import doubts, model_folder, trained_on
from serving.common.errors import UserError
from serving.explanation import Explanation, explain, explain_general, explain_heads
from serving.formats.fitting import is_coloured
from serving.formats.gap import gap_last
from serving.formats.puzzle import CONTEXT_PANELS, Puzzle, letter_of
from serving.intake import Intake
from serving.runtimes import Outputs, Runtime, in_pieces, load_runtime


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

    def of(self, puzzle: Puzzle, model: str | None = None) -> Self:
        """Adds the warnings from reading a puzzle, and the name of the model that scored it."""
        return replace(self, warnings=(*puzzle.warnings, *self.warnings), model=model or self.model)

    def warned(self, warnings: Sequence[str]) -> Self:
        return replace(self, warnings=(*warnings, *self.warnings))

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


def pinned_name(model: str | None, version: str | None) -> str:
    """Returns a name such as `raven:2`, or the model's alone if its folder has no number."""
    return f"{model}:{version}" if version else str(model)


class Scorer:
    """A loaded puzzle model. Make one with `Scorer.load`.

    Attributes:
        card: The model's `card.json`: its data, supervision and measured results.
        name: What results call the model.
        version: Its version, if its folder is numbered.
    """

    def __init__(
        self,
        runtime: Runtime,
        card: dict[str, Any],
        name: str | None = None,
        version: str | None = None,
    ) -> None:
        self._runtime, self._intake = runtime, Intake.of(card, name)
        self.card, self.name, self.version = card, name, version
        self._trained_on = np.empty(0, np.int64)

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
        folder = model_folder.find(model)
        card = model_folder.read_card(folder)
        if card.get("kind") != "puzzle":
            raise UserError(f"{folder}: is not a puzzle model; run it with its runtime directly")
        name, version = model_folder.name_and_version(folder)
        scorer = cls(load_runtime(runtime, folder, card, threads), card, name, version)
        scorer._trained_on = trained_on.read(folder, card)
        return scorer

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
        each, outputs = self._run(self._intake.of_arrays(context, candidates))
        if is_coloured(context):
            puzzles = np.concatenate([context, candidates], axis=1)
            each = [
                x.warned(self._intake.blind_spots(y)) for x, y in zip(each, puzzles, strict=True)
            ]
        if single:
            return each[0]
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
        (result,), _ = self._run(self._intake.of_puzzle(puzzle), puzzle.candidate_names)
        return result.warned(self._intake.blind_spots(puzzle.panels)).of(puzzle)

    def was_trained_on(self, puzzle: Puzzle) -> bool:
        """Whether these very panels were among the files that the model learned from."""
        if not len(known := self._trained_on):
            return False
        digest = trained_on.digest(gap_last(puzzle).panels, len(puzzle.context))
        return bool(known[known.searchsorted(digest) % len(known)] == digest)

    def _run(
        self, inputs: dict[str, np.ndarray], names: Sequence[str] | None = None
    ) -> tuple[list[Result], Outputs]:
        outputs = in_pieces(self._runtime, inputs)
        results = read_outputs(self.card, inputs, outputs, names)
        return [replace(x, model=self.name, version=self.version) for x in results], outputs


def read_outputs(
    card: dict[str, Any],
    inputs: dict[str, np.ndarray],
    outputs: Outputs,
    names: Sequence[str] | None = None,
) -> list[Result]:
    """Makes a result for each puzzle of a batch. Warnings call the candidates by `names`."""
    return [
        _result(card, {name: x[i] for name, x in outputs.items()}, context, candidates, names)
        for i, (context, candidates) in enumerate(
            zip(inputs["context"], inputs["candidates"], strict=True)
        )
    ]


def _result(
    card: dict[str, Any],
    outputs: Outputs,
    context: np.ndarray,
    candidates: np.ndarray,
    candidate_names: Sequence[str] | None,
) -> Result:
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
