"""Reads uploads to `/score` and `/preview`. Nothing is written, and a name is only a label."""

import base64
import io
import logging
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from python_multipart import FormParser
from python_multipart.multipart import parse_options_header

from serving.common.errors import UserError
from serving.formats import Puzzle
from serving.formats.npz import parse_npz
from serving.formats.pictures import picture
from serving.formats.pictures.picture_order import in_order
from serving.formats.pictures.picture_sets import MOST_PICTURES, parse_pictures
from serving.http import cells
from serving.http.bodies import MAX_BYTES

OPTIONS = ("model", "version", "grid", "cells", "panels")
_PAIR = ("context", "candidates")
_SWITCH = {"true": True, "1": True, "false": False, "0": False}
#: In bytes. The largest puzzle's cells need a fraction of it.
_LONGEST_CELLS = 100_000
_LARGEST_PANEL, _LARGEST_PICTURE = 320, 1600

# A malformed form is the client's news, not the operator's.
logging.getLogger("python_multipart").setLevel(logging.CRITICAL)


class _Part(NamedTuple):
    field: str
    filename: str | None
    data: bytes

    @property
    def name(self) -> str:
        return (self.filename or self.field)[:200]


def parse_upload(
    body: bytes, content_type: str, query: Mapping[str, str]
) -> tuple[Puzzle, dict[str, str], dict[str, Any]]:
    """Reads a form, or else the body as one file.

    Returns:
        The puzzle, the options, and what the reply says of how the puzzle was read.
    """
    files, options = _files_and_options(body, content_type, query)
    wants_panels, grid = is_on(options, "panels"), options.get("grid", "").strip() or None
    marked = options.pop("cells", "")
    if marked and grid:
        raise UserError("send either grid or cells, since both say where the panels lie")
    order, context = (list(range(len(files))), None) if marked else _order(files)
    named = [(files[place].name, files[place].data) for place in order]
    source = " + ".join(name for name, _ in named) if len(named) < 3 else "the upload"
    if marked:
        puzzle = cells.cut(named, marked, source)
    elif zipped := [(data, name) for name, data in named if data.startswith(b"PK")]:
        puzzle = parse_npz(*zipped[0])
        if len(files) > 1:
            raise UserError("an npz file is a whole puzzle; send one puzzle a request")
    else:
        puzzle = parse_pictures(named, source, grid, context)
    # The pictures are counted as they were sent, not as they were read.
    outlines = [x and cells.described((order[x[0]], x[1])) for x in puzzle.outlines or ()]
    details: dict[str, Any] = {"matrix": puzzle.matrix_shape, "gap": puzzle.gap_cell}
    details["outlines"] = outlines or None
    if wants_panels:
        urls = [_data_url(panel, _LARGEST_PANEL, "png") for panel in puzzle.panels]
        count = len(puzzle.context)
        details["panels"] = {"context": urls[:count], "candidates": urls[count:]}
    return puzzle, options, details


def parse_preview(data: bytes, with_cells: bool) -> dict[str, Any]:
    """Returns the picture upright, and the size in pixels that grids and cells refer to."""
    decoded = picture.decode(data, "the picture")
    width, height = decoded.given_size
    pixels = decoded.grey if decoded.colour is None else decoded.colour
    reply = {"width": width, "height": height, "url": _data_url(pixels, _LARGEST_PICTURE, "jpeg")}
    return {**reply, "cells": cells.find(decoded)} if with_cells else reply


def _data_url(pixels: np.ndarray, largest_side: int, kind: str) -> str:
    image, file = Image.fromarray(pixels), io.BytesIO()
    image.thumbnail((largest_side, largest_side))
    image.save(file, kind)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"


def is_on(options: Mapping[str, str], name: str) -> bool:
    """Reads an option that is true or false, and false by default."""
    value = _SWITCH.get(options.get(name, "false").lower())
    if value is None:
        raise UserError(f"{name} must be true or false")
    return value


def _files_and_options(
    body: bytes, content_type: str, query: Mapping[str, str]
) -> tuple[list[_Part], dict[str, str]]:
    if content_type.lower().startswith("multipart/"):
        parts = _parts(body, content_type)
    else:
        parts = [_Part("file", "upload", body)] if body else []
    options, files = dict(query), []
    for part in parts:
        if part.filename is None and part.field in OPTIONS:
            longest = _LONGEST_CELLS if part.field == "cells" else 1000
            options[part.field] = part.data[:longest].decode(errors="replace")
        elif part.field not in ("file", *_PAIR):
            known = ", ".join(("file", *_PAIR, *OPTIONS))
            raise UserError(f"unknown form field {part.field[:40]!r}; there are {known}")
        elif part.data:
            files.append(part)
        elif part.filename:  # A browser sends an unused file field with no name and no data.
            raise UserError(f"{part.name}: is empty (0 bytes); save or copy it again")
    if unknown := set(options).difference(OPTIONS):
        raise UserError(f"unknown option {min(unknown)[:40]!r}; there are {', '.join(OPTIONS)}")
    if not files:
        raise UserError("no file was sent, or an empty one; send pictures or an npz file")
    return files, options


def _order(files: list[_Part]) -> tuple[list[int], int | None]:
    """Returns the files' places in reading order, and how many are the context, if that is said."""

    def sent_as(field: str) -> tuple[list[int], int | None]:
        places = [place for place, file in enumerate(files) if file.field == field]
        # Files of one name stay in the order in which they were sent.
        order = in_order([files[place].name for place in places], "the upload")
        return [places[index] for index in order.indices], order.context

    fields = {file.field for file in files}
    if fields == {"file"}:
        return sent_as("file")
    if fields != set(_PAIR):
        raise UserError("send either file, or both context and candidates")
    context, candidates = (sent_as(field)[0] for field in _PAIR)
    return context + candidates, len(context)


def _parts(body: bytes, content_type: str) -> list[_Part]:
    parts: list[_Part] = []
    ended: list[bool] = []

    def add(field: bytes | None, filename: bytes | None, data: bytes) -> None:
        if len(parts) >= MOST_PICTURES + len(OPTIONS):
            raise UserError(f"the form has too many parts; send at most {MOST_PICTURES} pictures")
        name = None if filename is None else filename.decode(errors="replace")
        parts.append(_Part((field or b"").decode(errors="replace"), name, data))

    def add_file(file: Any) -> None:
        add(file.field_name, file.file_name, file.file_object.getvalue())

    try:
        parser = FormParser(
            "multipart/form-data",
            lambda field: add(field.field_name, None, field.value or b""),
            add_file,
            lambda: ended.append(True),
            parse_options_header(content_type)[1].get(b"boundary"),
            config={"MAX_MEMORY_FILE_SIZE": MAX_BYTES},
        )
        parser.write(body)
    except UserError:
        raise
    except Exception as error:  # odd headers fail in Python's email parser, in many ways
        raise UserError(f"the form is malformed: {error}") from error
    if not ended:
        raise UserError("the form is cut short")
    return parts
