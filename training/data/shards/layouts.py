"""Finds the RAVEN layout of each stored puzzle, which the index does not hold."""

import io
import tarfile
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

import numpy as np
from numpy.lib import format as npy

from serving.formats.labels import layout_of_structure
from training.data.generated import LAYOUT_NAMES


def layouts_in(shard: Path, places: Iterable[tuple[int, int]]) -> Iterator[int | None]:
    """Yields the index in `LAYOUT_NAMES`, if known, of the puzzle at each offset and size.

    The folder in a puzzle's name is asked first, since that takes no more than its header.
    """
    with shard.open("rb") as file, tarfile.open(fileobj=file, mode="r:") as archive:
        folders = {x.offset_data: PurePosixPath(x.name).parent.name for x in archive}
        for offset, size in places:
            if (name := folders.get(offset)) not in LAYOUT_NAMES:
                file.seek(offset)
                name = _from_structure(file.read(size))
            yield LAYOUT_NAMES.index(name) if name else None


def _from_structure(record: bytes) -> str | None:
    with zipfile.ZipFile(io.BytesIO(record)) as archive:
        if "structure.npy" not in archive.namelist():
            return None
        nodes: np.ndarray = npy.read_array(io.BytesIO(archive.read("structure.npy")))
    return layout_of_structure(nodes)
