"""dSprites as npz or HDF5. Its 3 GB of pictures are only ever held in parts, or as bits."""

import zipfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from serving.common.cli import note
from serving.common.errors import UserError
from serving.formats.npz import read_header
from training.common.writing import replacing
from training.data.sprites import latents
from training.data.sprites.collection import Sprites
from training.data.sprites.latents import SIDE

_CHUNK = 4096
_SUFFIXES = (".npz", ".hdf5", ".h5")
_TABLES = ("latents_values", "original_dataset_indices", "latents_classes")


def read_sprites(path: str | Path) -> Sprites:
    """Reads the whole dataset or a subset, from a file or the folder that holds it."""
    if not Path(path).exists():
        raise UserError(f"{path}: no such file or folder; check the path")
    file = Path(path)
    if file.is_dir():
        file = min((x for x in file.glob("[dD][sS]prites*") if x.suffix in _SUFFIXES), default=file)
    if file.suffix.lower() not in _SUFFIXES:
        raise UserError(f"{path}: holds no dSprites; give its npz or HDF5 file")
    try:
        return _read_npz(file) if file.suffix.lower() == ".npz" else _read_hdf5(file)
    except UserError:
        raise
    except Exception as error:
        # Damaged bytes surface as a dozen exception types from zipfile, zlib, NumPy and h5py.
        raise UserError(
            f"{file}: damaged, truncated or pickled ({error}); fetch it again"
        ) from error


def write_sprites(path: Path, sprites: Sprites) -> None:
    """Writes the official npz keys, except the pickled `metadata`, and each sprite's row."""
    count, classes = len(sprites), sprites.classes
    tables = {
        "latents_classes": np.column_stack([np.zeros(count, np.int64), classes]),
        "latents_values": np.column_stack([np.ones(count), latents.values_of(classes)]),
        "original_dataset_indices": latents.rows_of(classes),
    }
    with replacing(path) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        with archive.open("imgs.npy", "w", force_zip64=True) as member:
            header = {"descr": "|u1", "fortran_order": False, "shape": (count, SIDE, SIDE)}
            npy.write_array_header_1_0(member, header)
            for start in range(0, count, _CHUNK):
                member.write(sprites.images(range(start, min(start + _CHUNK, count))).tobytes())
        for key, table in tables.items():
            with archive.open(f"{key}.npy", "w") as member:
                npy.write_array(member, table)


def pack(chunks: Iterable[np.ndarray], count: int, source: str) -> np.ndarray:
    """Turns pictures into bits: any pixel that is not 0 belongs to the sprite."""
    packed, done, grey = np.empty((count, SIDE * SIDE // 8), np.uint8), 0, False
    for chunk in chunks:
        on = chunk.reshape(len(chunk), -1) != 0
        grey = grey or np.count_nonzero(chunk == chunk.max(initial=1)) != np.count_nonzero(on)
        packed[done : done + len(chunk)] = np.packbits(on, axis=1)
        done += len(chunk)
    if done != count:
        raise UserError(f"{source}: ends after {done} of {count} pictures; fetch it again")
    if grey:
        note(f"{source}: has greys, unlike dSprites; all but 0 are read as the sprite.")
    return packed


def _read_npz(path: Path) -> Sprites:
    with zipfile.ZipFile(path) as archive, np.load(path) as stored:
        _require_images(stored, path)
        member = archive.open("imgs.npy")
        shape, fortran, dtype = read_header(member)
        if fortran or dtype.kind not in "biuf":
            raise UserError(f"{path}: 'imgs' must be plain numbers in C order; save it so")
        classes = _classes({key: stored[key] for key in _TABLES if key in stored}, shape, path)
        return Sprites(path.name, classes, pack(_chunks(member, dtype), shape[0], str(path)))


def _chunks(member: IO[bytes], dtype: np.dtype) -> Iterator[np.ndarray]:
    while data := member.read(_CHUNK * SIDE * SIDE * dtype.itemsize):
        yield np.frombuffer(data, dtype).reshape(-1, SIDE, SIDE)


def _read_hdf5(path: Path) -> Sprites:
    import h5py

    with h5py.File(path, "r") as file:
        _require_images(file, path)
        names = {
            key: name for key in _TABLES for name in (key, key.replace("_", "/")) if name in file
        }
        images = file["imgs"]
        classes = _classes({key: file[name][:] for key, name in names.items()}, images.shape, path)
        # Whole stored chunks, or each would be decompressed many times.
        rows = images.chunks[0] if images.chunks else 1
        step = rows * max(1, _CHUNK // rows)
        chunks = (images[start : start + step] for start in range(0, len(images), step))
        return Sprites(path.name, classes, pack(chunks, len(images), str(path)))


def _require_images(stored: Mapping[str, Any], path: Path) -> None:
    if "imgs" not in stored:
        raise UserError(f"{path}: has no 'imgs', only {list(stored)[:8]}; expected dSprites")


def _classes(tables: Mapping[str, Any], shape: tuple[int, ...], path: Path) -> np.ndarray:
    """Takes the most reliable table there is, since some subsets renumber their classes."""
    if tuple(n for n in shape[1:] if n != 1) != (SIDE, SIDE) or not shape[0]:
        raise UserError(f"{path}: 'imgs' has shape {shape}; expected (pictures, 64, 64)")
    if not tables:
        raise UserError(f"{path}: has none of {', '.join(_TABLES)}; save one beside 'imgs'")
    key, table = next(iter(tables.items()))
    count = shape[0]
    shapes = [(count,)] if key == "original_dataset_indices" else [(count, 5), (count, 6)]
    if table.shape not in shapes:
        expected = " or ".join(map(str, shapes))
        raise UserError(f"{path}: '{key}' has shape {table.shape}; expected {expected}")
    if key == "latents_values":
        return latents.classes_of_values(table[:, -5:], str(path))
    table, limit = (table, latents.COUNT) if table.ndim == 1 else (table[:, -5:], latents.SIZES)
    if ((table < 0) | (table >= limit) | (table % 1 != 0)).any():
        raise UserError(f"{path}: '{key}' must be whole numbers from 0 and below {limit}")
    table = table.astype(np.int64)
    return latents.classes_of_rows(table) if table.ndim == 1 else table
