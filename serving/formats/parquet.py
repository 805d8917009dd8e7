"""Puzzles as the rows of a Parquet file, as the public copies of RAVEN and PGM have them."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from serving.common.errors import UserError
from serving.formats import labels
from serving.formats.entry import Entry
from serving.formats.fitting import to_rgb
from serving.formats.npz import MAX_BYTES, from_arrays
from serving.formats.panels import check_counts, check_same_size
from serving.formats.pictures import picture
from serving.formats.puzzle import Puzzle
from serving.formats.splits import stated_split
from serving.formats.stored import StoredFile, is_temporary

#: The names that the columns of the context and of the candidates may have.
_PANEL_COLUMNS = (("panels", "choices"), ("context", "candidates"))
_ROWS_AT_ONCE = 32
_BUFFER_BYTES = 8 * 2**20


def parquet_entries(file: StoredFile) -> Iterator[Entry]:
    """Yields an entry `FILE:ROW` for each row, counted from 0. Only a few are held at a time.

    Raises:
        UserError: The file is damaged or holds no puzzles, or pyarrow is not installed.
    """
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError as error:
        raise UserError(
            f"{file.source}: reading Parquet needs pyarrow; run: pip install pyarrow"
        ) from error
    with file.open() as stream:
        try:
            table = pyarrow.parquet.ParquetFile(stream, buffer_size=_BUFFER_BYTES, pre_buffer=False)
            present = table.schema_arrow.names
            panel_columns = _panel_columns(present, file.source)
            wanted = [*panel_columns, "target", "gap", "split", *labels.optional_keys(present)]
            columns = [name for name in wanted if name in present]
            batches = table.iter_batches(_ROWS_AT_ONCE, columns=columns, use_threads=False)
            rows = (row for batch in batches for row in batch.to_pylist())
            parse = partial(_puzzle, panel_columns)
            for number, row in enumerate(rows):
                source, name = f"{file.source}:{number}", f"{file.name}:{number}"
                split = stated_split(row.pop("split", None), name)
                yield Entry(source, name, row.copy, parse, split)
        except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
            if is_temporary(error):
                raise
            cause = str(error).partition("\n")[0][:120]
            raise UserError(
                f"{file.source}: damaged, truncated or not a Parquet file ({cause}); fetch it again"
            ) from error


def _panel_columns(present: list[str], source: str) -> tuple[str, str]:
    for pair in _PANEL_COLUMNS:
        if set(pair) <= set(present):
            return pair
    raise UserError(
        f"{source}: has the columns {present[:8]}; a Parquet file of puzzles needs 'panels' and "
        "'choices', or 'context' and 'candidates', each a list of pictures"
    )


def _puzzle(panel_columns: tuple[str, str], row: dict[str, Any], source: str) -> Puzzle:
    context, candidates = (_encoded(row[name], name, source) for name in panel_columns)
    check_counts(len(context), len(candidates), source)
    pictures, room = [], MAX_BYTES
    for data in (*context, *candidates):
        pictures.append(picture.decode(data, source, room))
        room -= math.prod(pictures[-1].given_size)
    check_same_size([x.grey.shape for x in pictures], source)
    if all(x.colour is None for x in pictures):
        panels = np.stack([x.grey for x in pictures])
    else:
        panels = np.stack([to_rgb(x.grey) if x.colour is None else x.colour for x in pictures])
    arrays = {"context": panels[: len(context)], "candidates": panels[len(context) :]}
    unreadable = []
    for name, value in row.items():
        if name in panel_columns or value is None:
            continue
        if (array := _plain_array(value)) is not None:
            arrays[name] = array
        elif name in ("target", "gap"):
            raise UserError(f"{source}: '{name}' is {value!r:.40}; expected one whole number")
        else:
            unreadable.append(name)
    return from_arrays(arrays, source, unreadable)


def _encoded(cell: Any, column: str, source: str) -> list[bytes]:
    """Returns the files in a list of pictures, each of which is bytes or a struct with `bytes`."""
    items = cell if isinstance(cell, list) else [None]
    files = [item.get("bytes") if isinstance(item, dict) else item for item in items]
    encoded = [file for file in files if isinstance(file, bytes)]
    if len(encoded) < len(files):
        raise UserError(
            f"{source}: '{column}' is not a list of encoded pictures; store each picture's bytes "
            "in the Parquet file, not its path or its pixels"
        )
    return encoded


def _plain_array(value: Any) -> np.ndarray | None:
    try:
        array = np.asarray(value)
    except ValueError:  # Its lists differ in length.
        return None
    return None if array.dtype.hasobject else array
