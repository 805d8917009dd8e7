"""Opens a source of puzzles by name, and serves it as a `tf.data.Dataset`."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from serving.errors import UserError
from serving.formats.puzzle import SPLITS
from training.data.files import PuzzleFiles
from training.data.generated import GeneratedPgm
from training.data.pgm import PgmGenerator
from training.data.source import SUPERVISION, PuzzleSource

if TYPE_CHECKING:
    import tensorflow as tf

GENERATED = "generated"


def open_source(
    family: str,
    data: str | os.PathLike[str] = GENERATED,
    regime: str | None = None,
    generator: PgmGenerator | None = None,
) -> PuzzleSource:
    """Returns the generator of `family`, or the files at the path `data`."""
    if family not in ("pgm", "raven"):
        raise UserError(f"unknown puzzle family {family!r}; choose from pgm, raven")
    if data != GENERATED:
        return PuzzleFiles(Path(data), family, regime)
    if family == "raven":
        raise UserError("there is no RAVEN generator; give --data a folder or archive of its files")
    if regime not in (None, "neutral"):
        raise UserError(
            f"the generator makes the neutral regime only; give --data files of {regime}"
        )
    return GeneratedPgm(generator or PgmGenerator())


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


def load(
    family: str,
    split: str = "train",
    *,
    data: str | os.PathLike[str] = GENERATED,
    regime: str | None = None,
    supervision: str = "answers",
    batch_size: int = 32,
    count: int | None = None,
    seed: int = 0,
) -> "tf.data.Dataset":
    """Returns batches that `fit` accepts for a model from `keras_relational.models.build`.

    Args:
        family: `"pgm"` or `"raven"`.
        split: `"train"`, `"val"` or `"test"`. Training puzzles are reshuffled each epoch.
        data: `"generated"`, or a file, folder or archive.
        regime: For PGM files, the regime to take.
        supervision: `"answers"`, `"rules"` or `"attributes"`.
        batch_size: The puzzles in a batch. The last one may hold fewer.
        count: The most puzzles to take. Generated splits are as large as real PGM's.
        seed: The seed of the generator and of the shuffling.

    Returns:
        Pairs of `{"context": ..., "candidates": ...}` and the answers. With more
        supervision, the labels are a dict under the names of the model's outputs:
        `logits` (the answers), `rules` and `attributes`.
    """
    import tensorflow as tf

    if split not in SPLITS:
        raise UserError(f"unknown split {split!r}; choose from {', '.join(SPLITS)}")
    if batch_size < 1 or (count is not None and count < 1):
        raise UserError(f"batch_size and count must be positive, not {batch_size} and {count}")
    source = open_source(family, data, regime, PgmGenerator(seed))
    extra = labels_for(source, supervision)[1:]
    size = min(source.size(split), count or source.size(split))
    if not size:
        raise UserError(f"{data}: no file's name says '{split}'; choose another split")
    rng = np.random.default_rng(seed)

    def example(indices: list[int]) -> tuple[Any, Any]:
        batch = source.take(split, indices)
        answers = batch.labels["answers"]
        labels = {"logits": answers, **{name: batch.labels[name] for name in extra}}
        return batch.inputs, labels if extra else answers

    def epoch() -> Iterator[tuple[Any, Any]]:
        order = rng.permutation(size) if split == "train" else np.arange(size)
        for start in range(0, size, batch_size):
            yield example(order[start : start + batch_size].tolist())

    signature = tf.nest.map_structure(
        lambda array: tf.TensorSpec((None, *array.shape[1:]), array.dtype), example([0])
    )
    dataset = tf.data.Dataset.from_generator(epoch, output_signature=signature)
    return dataset.apply(tf.data.experimental.assert_cardinality(-(-size // batch_size))).prefetch(
        2
    )
