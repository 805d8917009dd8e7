"""Reads datasets that TFDS has prepared. Nothing is downloaded."""

import hashlib
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from serving.common.errors import UserError
from serving.common.quiet import load_tensorflow
from serving.formats import Puzzle
from serving.formats.entries import Entry
from serving.formats.npz import from_arrays
from serving.formats.splits import Split, split_of
from training.data.shards import Feed
from training.data.sprites import Sprites
from training.data.sprites.files import pack
from training.data.sprites.latents import classes_of_values

TFDS = "tfds"
#: TFDS's names for the splits, and the files' names.
SPLIT_NAMES = {"train": "train", "validation": "val", "test": "test"}
SPRITE_FEATURES = ("shape", "scale", "orientation", "x_position", "y_position")
_LABELS = ("target", "meta_target", "relation_structure_encoded", "meta_matrix")


def names_tfds(data: object) -> bool:
    """Tells `"tfds"` and `"tfds:NAME"` from a path."""
    return isinstance(data, str) and data.partition(":")[0] == TFDS


def puzzle_feed(name: str, family: str) -> Feed:
    """Opens the dataset `NAME/CONFIG`. Puzzles without a usable file name get `family`'s."""
    folder = _find(name)
    builder = _builder(folder, "context", "answers", "target", "filename")
    splits = [split for split in SPLIT_NAMES if split in builder.info.splits]

    def entries() -> Iterator[tuple[str, Entry]]:
        for split in splits:
            with _explaining(folder):
                examples = builder.as_dataset(split=split).as_numpy_iterator()
                for place, example in enumerate(examples):
                    file = example["filename"].decode(errors="replace")
                    if split_of(file).name != SPLIT_NAMES[split]:
                        file = f"{family}_{place}_{SPLIT_NAMES[split]}.npz"
                    source, own = f"{folder}:{file}", Split(SPLIT_NAMES[split])
                    yield f"{split}/{place}", Entry(source, file, example.copy, _puzzle, own)

    files = sorted((x.name, (s := x.stat()).st_size, s.st_mtime_ns) for x in folder.iterdir())
    stamp = hashlib.sha256(ascii(files).encode()).hexdigest()
    total = sum(builder.info.splits[split].num_examples for split in splits)
    return Feed(f"{TFDS}:{name}", stamp, total > 1000, entries, total)


def read_sprites(data: str) -> Sprites:
    name = data.partition(":")[2] or "dsprites"
    folder = _find(name)
    keys = [f"value_{feature}" for feature in SPRITE_FEATURES]
    builder, values = _builder(folder, "image", *keys), []

    def images() -> Iterator[np.ndarray]:
        for batch in builder.as_dataset(split="train").batch(4096).as_numpy_iterator():
            values.append(np.column_stack([batch[key] for key in keys]))
            yield batch["image"]

    with _explaining(folder):
        packed = pack(images(), builder.info.splits["train"].num_examples, str(folder))
    return Sprites(f"{TFDS}:{name}", classes_of_values(np.concatenate(values), str(folder)), packed)


def _puzzle(example: dict[str, Any], source: str) -> Puzzle:
    labels = {key: np.asarray(example[key]) for key in _LABELS if key in example}
    image = np.concatenate([example["context"], example["answers"]])
    return from_arrays({"image": image, **labels}, source)


def _find(name: str) -> Path:
    """Returns the newest prepared version, where TFDS itself would look."""
    root = Path(os.environ.get("TFDS_DATA_DIR", "~/tensorflow_datasets")).expanduser()
    found = (info.parent for info in (root / name).glob("*.*.*/dataset_info.json"))
    versions = [folder for folder in found if folder.name.replace(".", "").isdecimal()]
    if not versions:
        raise UserError(f"{root}: holds no prepared {name}; {_how_to_prepare(name, root)}")
    return max(versions, key=lambda folder: [int(part) for part in folder.name.split(".")])


def _how_to_prepare(name: str, root: Path) -> str:
    dataset, _, config = name.partition("/")
    ours = "training.data.tfds.builders, " if dataset.startswith("generated_") else ""
    code = (
        f"import {ours}tensorflow_datasets as tfds; tfds.builder({name!r}).download_and_prepare()"
    )
    advice = f'set TFDS_DATA_DIR, or run: python -c "{code}"'
    if dataset != "abstract_reasoning":
        return advice
    return (
        f"{advice} after pip install apache-beam, with {config}.tar.gz from the Google Cloud "
        f"bucket ravens-matrices in {root / 'downloads/manual'} (--data takes that archive too)"
    )


def _builder(folder: Path, *needed: str) -> Any:
    load_tensorflow()
    import tensorflow_datasets as tfds

    logging.getLogger("absl").addFilter(_is_news)

    try:
        builder = tfds.builder_from_directory(folder)
    except Exception as error:
        # TFDS passes on whatever JSON, protobuf or its own checks raise.
        raise _damaged(folder, error) from error
    if missing := set(needed).difference(builder.info.features):
        raise UserError(f"{folder}: has no feature {min(missing)!r}; name another dataset")
    return builder


def _is_news(record: logging.LogRecord) -> bool:
    """Drops a warning that TFDS gives about its own code."""
    return "`FeatureConnector.dtype` is deprecated" not in str(record.msg)


@contextmanager
def _explaining(folder: Path) -> Iterator[None]:
    try:
        yield
    except load_tensorflow().errors.OpError as error:
        raise _damaged(folder, error) from error


def _damaged(folder: Path, error: Exception) -> UserError:
    cause = str(error).strip().partition("\n")[0][-200:]
    return UserError(f"{folder}: damaged ({cause}); remove it and let TFDS prepare it again")
