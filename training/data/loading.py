"""Serves puzzles and sprites as NumPy batches, or as a `tf.data.Dataset`."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from serving.common.errors import UserError
from serving.formats.puzzle import SPLITS
from training.data import sprites
from training.data.families.table import FAMILIES
from training.data.numpy_split import NumpySplit
from training.data.opening import GENERATED, Data, open_source, open_sprites
from training.data.shards import ShardedPuzzles
from training.data.source import PuzzleSource, labels_for
from training.data.workers import default_workers

if TYPE_CHECKING:
    import tensorflow as tf


def load(
    family: str,
    split: str = "train",
    *,
    data: Data = GENERATED,
    regime: str | None = None,
    variant: str | None = None,
    supervision: str = "answers",
    batch_size: int = 32,
    count: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    **settings: Any,
) -> "tf.data.Dataset":
    """Returns batches that `fit` accepts for a model from `keras_relational.models.build`.

    Args:
        family: `"pgm"`, `"raven"`, `"dsprites"`, a family that you registered, or `"puzzles"`
            for files of any kind.
        split: `"train"`, `"val"` or `"test"`. Training examples are reshuffled each epoch.
            dSprites has only `"train"`.
        data: `"generated"`, `"tfds"`, `"tfds:NAME"`, or a file, folder or archive.
        regime: What only the test split has; by default `"neutral"`, or the files' own.
        variant: RAVEN's wrong answers: `"i-raven"`, the default, `"raven"` or `"raven-fair"`.
        supervision: `"answers"`, `"rules"` or `"attributes"`.
        batch_size: The examples in a batch. The last one may hold fewer.
        count: The most examples to take. Generated splits are as large as the real ones.
        seed: The seed of the generator and of the shuffling.
        workers: How many cores make batches; by default half, if there are four or more.
        **settings: More attributes of `PgmGenerator`, such as `triples`.

    Returns:
        For puzzles, pairs of `{"context": ..., "candidates": ...}` and the answers. With more
        supervision, the labels are a dict under the names of the model's outputs:
        `logits` (the answers), `rules` and `attributes`.

        For dSprites, pairs of float32 pictures `(batch, 64, 64, 1)`, each with a random
        intensity, and a dict of classes: `shape`, `scale`, `orientation`, `x`, `y`, `color`.
    """
    if batch_size < 1 or (count is not None and count < 1):
        raise UserError(f"batch_size and count must be positive, not {batch_size} and {count}")
    found = examples(
        family,
        split,
        data=data,
        regime=regime,
        variant=variant,
        supervision=supervision,
        count=count,
        seed=seed,
        workers=default_workers(files=data != GENERATED) if workers is None else workers,
        **settings,
    )
    import tensorflow as tf

    rng = np.random.default_rng(seed) if split == "train" else None
    signature = tf.nest.map_structure(
        lambda array: tf.TensorSpec((None, *array.shape[1:]), array.dtype), found.take([0])
    )
    epoch = partial(found.batches, batch_size, rng)
    dataset = tf.data.Dataset.from_generator(epoch, output_signature=signature)
    batches = -(-len(found) // batch_size)
    return dataset.apply(tf.data.experimental.assert_cardinality(batches)).prefetch(2)


def examples(
    family: str,
    split: str = "train",
    *,
    data: Data = GENERATED,
    regime: str | None = None,
    variant: str | None = None,
    supervision: str = "answers",
    count: int | None = None,
    seed: int = 0,
    workers: int = 0,
    **settings: Any,
) -> NumpySplit:
    """Returns what `load` does, but as NumPy arrays, and imports neither TensorFlow nor Keras.

    The arguments are those of `load`. The result has a length and can be indexed, and its
    `batches` goes through it. Only `data="tfds"` still needs TensorFlow.
    """
    if family not in (known := (*FAMILIES, "dsprites")):
        raise UserError(f"unknown family {family!r}; choose from {', '.join(known)}")
    if split not in SPLITS:
        raise UserError(f"unknown split {split!r}; choose from {', '.join(SPLITS)}")
    if count is not None and count < 1:
        raise UserError(f"count must be positive, not {count}")
    if family == "dsprites":
        if split != "train" or regime or variant or settings or supervision != "answers":
            raise UserError("dSprites has no splits, regimes or other settings; leave them out")
        found = _SpriteTaker(data, count, seed)
        return NumpySplit(len(found.rows), found, partial(_SpriteTaker, data, count, seed))
    opener = partial(open_source, family, regime=regime, variant=variant, seed=seed, **settings)
    source = opener(data=data, workers=workers)
    size = min(source.size(split), count or source.size(split))
    if not size:
        raise UserError(f"{data}: no file's name says '{split}'; choose another split")
    # Other processes read the files as they are prepared now, and do not prepare them again.
    again = partial(opener, data=source.folder if isinstance(source, ShardedPuzzles) else data)
    take = _PuzzleTaker(lambda: source, split, supervision)
    return NumpySplit(size, take, partial(_PuzzleTaker, again, split, supervision))


class _PuzzleTaker:
    """Gives a split's puzzles by their indices, with the labels named as a model's outputs."""

    def __init__(self, opener: Callable[[], PuzzleSource], split: str, supervision: str) -> None:
        self._source, self._split = opener(), split
        self._extra_labels = labels_for(self._source, supervision)[1:]

    def __call__(self, indices: list[int]) -> tuple[Any, Any]:
        batch = self._source.take(self._split, indices)
        if not self._extra_labels:
            return batch.inputs, batch.labels["answers"]
        extra = {name: batch.labels[name] for name in self._extra_labels}
        return batch.inputs, {"logits": batch.labels["answers"], **extra}


class _SpriteTaker:
    """Gives tinted sprites by their indices, with their classes."""

    def __init__(self, data: Data, count: int | None, seed: int) -> None:
        self._sprites = open_sprites(data)
        self._colors = sprites.colors(self._sprites.classes, seed)
        # The rows are sorted by shape and scale, so the first few would all be alike.
        self.rows = np.random.default_rng(seed).permutation(len(self._sprites))[:count]

    def __call__(self, indices: list[int]) -> tuple[Any, Any]:
        chosen = self.rows[indices]
        colors = self._colors[chosen]
        labels = dict(zip(sprites.LATENTS, self._sprites.classes[chosen].T, strict=True))
        return self._sprites.tinted(chosen, colors)[..., None], {**labels, "color": colors}
