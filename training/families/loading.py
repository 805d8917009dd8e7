"""Serves puzzles and sprites as a `tf.data.Dataset`."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from serving.common.errors import UserError
from serving.formats.puzzle import SPLITS
from training.data import sprites
from training.data.source import labels_for
from training.data.workers import default_workers
from training.families.opening import GENERATED, Data, open_source, open_sprites
from training.families.table import FAMILIES

if TYPE_CHECKING:
    import tensorflow as tf

#: Given indices, returns their inputs and labels.
_Examples = Callable[[list[int]], tuple[Any, Any]]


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
    if family not in (known := (*FAMILIES, "dsprites")):
        raise UserError(f"unknown family {family!r}; choose from {', '.join(known)}")
    if split not in SPLITS:
        raise UserError(f"unknown split {split!r}; choose from {', '.join(SPLITS)}")
    if batch_size < 1 or (count is not None and count < 1):
        raise UserError(f"batch_size and count must be positive, not {batch_size} and {count}")
    if family == "dsprites":
        if split != "train" or regime or variant or settings or supervision != "answers":
            raise UserError("dSprites has no splits, regimes or other settings; leave them out")
        return _dataset(*_sprite_examples(data, count, seed), batch_size, seed)
    workers = default_workers(files=data != GENERATED) if workers is None else workers
    source = open_source(
        family, data, regime, variant=variant, seed=seed, workers=workers, **settings
    )
    extra = labels_for(source, supervision)[1:]
    size = min(source.size(split), count or source.size(split))
    if not size:
        raise UserError(f"{data}: no file's name says '{split}'; choose another split")

    def examples(indices: list[int]) -> tuple[Any, Any]:
        batch = source.take(split, indices)
        answers = batch.labels["answers"]
        labels = {"logits": answers, **{name: batch.labels[name] for name in extra}}
        return batch.inputs, labels if extra else answers

    return _dataset(examples, size, batch_size, seed if split == "train" else None)


def _sprite_examples(data: Data, count: int | None, seed: int) -> tuple[_Examples, int]:
    found = open_sprites(data)
    colors = sprites.colors(found.classes, seed)
    # The rows are sorted by shape and scale, so the first few would all be alike.
    rows = np.random.default_rng(seed).permutation(len(found))[:count]

    def examples(indices: list[int]) -> tuple[Any, Any]:
        chosen = rows[indices]
        labels = dict(zip(sprites.LATENTS, found.classes[chosen].T, strict=True))
        return found.tinted(chosen, colors[chosen])[..., None], {**labels, "color": colors[chosen]}

    return examples, len(rows)


def _dataset(
    examples: _Examples, size: int, batch_size: int, shuffle_seed: int | None
) -> "tf.data.Dataset":
    import tensorflow as tf

    rng = np.random.default_rng(shuffle_seed)

    def epoch() -> Iterator[tuple[Any, Any]]:
        order = np.arange(size) if shuffle_seed is None else rng.permutation(size)
        for start in range(0, size, batch_size):
            yield examples(order[start : start + batch_size].tolist())

    signature = tf.nest.map_structure(
        lambda array: tf.TensorSpec((None, *array.shape[1:]), array.dtype), examples([0])
    )
    dataset = tf.data.Dataset.from_generator(epoch, output_signature=signature)
    batches = -(-size // batch_size)
    return dataset.apply(tf.data.experimental.assert_cardinality(batches)).prefetch(2)
