"""Serves puzzles and sprites as NumPy batches, or as a `tf.data.Dataset`."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from serving.common.errors import UserError
from serving.formats.puzzle import SPLITS
from training.data import sprites
from training.data.families.table import FAMILIES
from training.data.opening import GENERATED, Data, open_source, open_sprites
from training.data.shards import ShardedPuzzles
from training.data.source import labels_for
from training.data.workers import default_workers

if TYPE_CHECKING:
    import tensorflow as tf

#: Given indices, returns their inputs and labels. Each is an array or a dict of arrays.
Take = Callable[[list[int]], tuple[Any, Any]]


class NumpySplit:
    """A sequence of `(inputs, labels)`, which PyTorch's `DataLoader` takes as a dataset.

    Args:
        count: How many examples there are.
        take: Reads or makes them in this process.
        reopen: Returns the same split for another process, which cannot share this one's threads
            and open files. It must be fit for pickling.
    """

    def __init__(self, count: int, take: Take, reopen: Callable[[], "NumpySplit"]) -> None:
        self._count, self._reopen = count, reopen
        # A forked process keeps its parent's entry, since dropping it would delete temporary files.
        self._take_by_process = {os.getpid(): take}

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        inputs, labels = self.take([index])
        return _first(inputs), _first(labels)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_take_by_process": {}}

    def take(self, indices: Sequence[int]) -> tuple[Any, Any]:
        """Returns these examples as one batch. Negative indices count from the end."""
        if outside := [index for index in indices if not -self._count <= index < self._count]:
            raise IndexError(
                f"there are {self._count} examples, so none has the index {outside[0]}"
            )
        if os.getpid() not in self._take_by_process:
            self._take_by_process[os.getpid()] = self._reopen()._take_by_process[os.getpid()]
        return self._take_by_process[os.getpid()]([int(index) % self._count for index in indices])

    def batches(
        self, batch_size: int = 32, seed: int | np.random.Generator | None = None
    ) -> Iterator[tuple[Any, Any]]:
        """Goes once through all examples. The last batch may hold fewer.

        Args:
            batch_size: The examples in a batch.
            seed: A number or a generator with which to shuffle them. None keeps their order.
        """
        if batch_size < 1:
            raise ValueError(f"`batch_size` must be 1 or more. Received: {batch_size}")
        order = np.arange(self._count)
        if seed is not None:
            order = np.random.default_rng(seed).permutation(self._count)
        starts = range(0, self._count, batch_size)
        return (self.take(order[start : start + batch_size].tolist()) for start in starts)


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
    """Returns a split as NumPy arrays, which has a length, indices and `batches`.

    It imports neither TensorFlow nor Keras, unless `data` is `"tfds"`.

    Args:
        family: `"pgm"`, `"raven"`, `"dsprites"`, a family that you registered, or `"puzzles"`
            for files of any kind.
        split: `"train"`, `"val"` or `"test"`. dSprites has only `"train"`.
        data: `"generated"`, `"tfds"`, `"tfds:NAME"`, or a file, folder or archive.
        regime: What only the test split has; by default `"neutral"`, or the files' own.
        variant: RAVEN's wrong answers: `"i-raven"`, the default, `"raven"` or `"raven-fair"`.
        supervision: `"answers"`, `"rules"` or `"attributes"`.
        count: The most examples to take. Generated splits are as large as the real ones.
        seed: The seed of the generator.
        workers: How many cores make batches.
        **settings: More attributes of `PgmGenerator`, such as `triples`.

    Returns:
        For puzzles, pairs of `{"context": ..., "candidates": ...}` and the answers. With more
        supervision, the labels are a dict under the names of the model's outputs:
        `logits` (the answers), `rules` and `attributes`.

        For dSprites, pairs of float32 pictures `(batch, 64, 64, 1)`, each with a random
        intensity, and a dict of classes: `shape`, `scale`, `orientation`, `x`, `y`, `color`.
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
        return _sprite_examples(data, count, seed)
    arguments = {"regime": regime, "variant": variant, "seed": seed, **settings}
    source = open_source(family, data, workers=workers, **arguments)
    size = min(source.size(split), count or source.size(split))
    if not size:
        raise UserError(f"{data}: no file's name says '{split}'; choose another split")
    extra_labels = labels_for(source, supervision)[1:]

    def take(indices: list[int]) -> tuple[Any, Any]:
        batch = source.take(split, indices)
        answers, extra = batch.labels["answers"], {x: batch.labels[x] for x in extra_labels}
        return batch.inputs, {"logits": answers, **extra} if extra else answers

    # Other processes read the files as they are prepared now, and do not prepare them again.
    data = source.folder if isinstance(source, ShardedPuzzles) else data
    reopen = partial(examples, family, split, data=data, supervision=supervision, **arguments)
    return NumpySplit(size, take, reopen)


def load(
    family: str,
    split: str = "train",
    *,
    batch_size: int = 32,
    workers: int | None = None,
    **arguments: Any,
) -> "tf.data.Dataset":
    """Returns batches that `fit` accepts for a model from `keras_relational.models.build`.

    It takes the arguments of `examples`. The `seed` also reshuffles training examples each epoch.
    By default half the cores make batches, if there are four or more.
    """
    if batch_size < 1:
        raise UserError(f"batch_size must be positive, not {batch_size}")
    if workers is None:
        workers = default_workers(files=arguments.get("data", GENERATED) != GENERATED)
    found = examples(family, split, workers=workers, **arguments)
    import tensorflow as tf

    rng = np.random.default_rng(arguments.get("seed", 0)) if split == "train" else None
    signature = tf.nest.map_structure(
        lambda array: tf.TensorSpec((None, *array.shape[1:]), array.dtype), found.take([0])
    )
    epoch = partial(found.batches, batch_size, rng)
    dataset = tf.data.Dataset.from_generator(epoch, output_signature=signature)
    batches = -(-len(found) // batch_size)
    return dataset.apply(tf.data.experimental.assert_cardinality(batches)).prefetch(2)


def _sprite_examples(data: Data, count: int | None, seed: int) -> NumpySplit:
    found = open_sprites(data)
    colors = sprites.colors(found.classes, seed)
    # The rows are sorted by shape and scale, so the first few would all be alike.
    order = np.random.default_rng(seed).permutation(len(found))[:count]

    def take(indices: list[int]) -> tuple[Any, Any]:
        rows = order[indices]
        labels = dict(zip(sprites.LATENTS, found.classes[rows].T, strict=True))
        return found.tinted(rows, colors[rows])[..., None], {**labels, "color": colors[rows]}

    return NumpySplit(len(order), take, partial(_sprite_examples, data, count, seed))


def _first(batch: Any) -> Any:
    if isinstance(batch, dict):
        return {name: values[0] for name, values in batch.items()}
    return batch[0]
