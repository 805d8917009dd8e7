"""What the training code asks of any collection of puzzles."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from serving.common.errors import UserError
from serving.formats.fitting import fit_panels

#: Each level includes those before it, and is also the name of its label.
SUPERVISION = ("answers", "rules", "attributes")
#: Stands for the validation split as it is, where `val` takes the categories in turn. It is made
#: and measured as the test split is, so that the two can be compared.
UNBALANCED_VAL = "unbalanced_val"
#: What a model may be given. `context_count` comes only where the matrices differ in shape.
INPUTS = ("context", "candidates", "context_count")
#: The labels that are int32. All others are float32.
INTEGER_LABELS = ("answers", "layouts", "candidate_count", "category")

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Batch:
    """Examples along a leading axis.

    Attributes:
        inputs: The model's inputs by name.
        labels: The labels by name.
        membership: Boolean `(examples, categories)`. An example may be in several.
    """

    inputs: Arrays
    labels: Arrays
    membership: np.ndarray


class PuzzleRequest(NamedTuple):
    """Names a generated puzzle. These are the arguments of a generator's `scene`."""

    split: str
    number: int
    rule: str | None = None


class PuzzleSource(Protocol):
    """Labelled puzzles in the splits `train`, `val` and `test`.

    Attributes:
        categories: The rules that training puzzles can be drawn by.
        label_bits: The width of each label beyond the answer that all the puzzles have:
            `rules` for a puzzle, `attributes` for a panel.
        description: What the data is, with a `fingerprint`, for the model's card.
    """

    categories: tuple[str, ...]
    label_bits: Mapping[str, int]
    description: dict[str, Any]

    def size(self, split: str) -> int: ...

    def take(self, split: str, indices: Sequence[int]) -> Batch:
        """Returns the puzzles with these indices."""

    def draw(self, categories: Sequence[int], rng: np.random.Generator) -> Batch:
        """Returns a random training puzzle from each of these categories."""


class FittedPuzzles:
    """Resizes the panels of a plug-in's source. Our own sources resize theirs themselves."""

    def __init__(self, source: PuzzleSource, side: int, colour: bool) -> None:
        self._source, self._fit = source, (side, colour)
        self.categories, self.label_bits = source.categories, source.label_bits
        self.description = in_colour(source.description, colour)
        self.group_names = getattr(source, "group_names", None)

    def size(self, split: str) -> int:
        return self._source.size(split)

    def take(self, split: str, indices: Sequence[int]) -> Batch:
        return fit_batch(self._source.take(split, indices), *self._fit)

    def draw(self, categories: Sequence[int], rng: np.random.Generator) -> Batch:
        return fit_batch(self._source.draw(categories, rng), *self._fit)


def fit_batch(batch: Batch, side: int, colour: bool) -> Batch:
    """Resizes the panels, and makes them RGB or grey, as the scorer would."""
    count = batch.inputs["context"].shape[1]
    puzzles = np.concatenate([batch.inputs["context"], batch.inputs["candidates"]], axis=1)
    panels = np.stack([fit_panels(puzzle, side, colour) for puzzle in puzzles])
    fitted = {"context": panels[:, :count], "candidates": panels[:, count:]}
    return replace(batch, inputs={**batch.inputs, **fitted})


def in_colour(description: dict[str, Any], colour: bool) -> dict[str, Any]:
    """Returns a description that has the key `colour` only if the batches are RGB."""
    others = {key: value for key, value in description.items() if key != "colour"}
    return {**others, "colour": True} if colour else others


def require_known(what: str, name: str | None, known: Collection[str]) -> None:
    """Refuses a generator's argument that is given and is none of `known`."""
    if name is not None and name not in known:
        raise UserError(f"{what} cannot be {name!r}; choose from {', '.join(known)}")


def label_type(name: str) -> str:
    """Returns the dtype in which a task's `measure` takes a label."""
    return "int32" if name in INTEGER_LABELS else "float32"


def corrupted(source: PuzzleSource, names: str) -> np.ndarray:
    """Marks the categories that `--set random_labels` lists."""
    listed = source.categories if names == "all" else list(filter(None, names.split(",")))
    if absent := [name for name in listed if name not in source.categories]:
        raise UserError(
            f"--set random_labels: no training puzzle has {absent[0]}; "
            f"choose from {', '.join(source.categories)}"
        )
    return np.isin(source.categories, listed)


def labels_for(source: PuzzleSource, supervision: str | None) -> tuple[str, ...]:
    """Returns the names of the labels that `supervision` takes; by default, all there are."""
    offered = ("answers", *source.label_bits)
    if supervision is None:
        return offered
    if supervision not in offered:
        cause = "does not label every puzzle with" if supervision in SUPERVISION else "knows no"
        raise UserError(
            f"{source.description['name']}: {cause} {supervision}; "
            f"choose the supervision from {', '.join(offered)}"
        )
    return offered[: offered.index(supervision) + 1]
