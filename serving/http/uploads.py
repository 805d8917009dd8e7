"""From the body of `POST /score` to a puzzle. Nothing is written, and a name is only a label."""

import io
import logging
import zipfile
from collections.abc import Mapping
from typing import Any, NamedTuple

from python_multipart import FormParser
from python_multipart.multipart import parse_options_header

from serving.common.errors import UserError
from serving.formats import Puzzle
from serving.formats.npz import parse_npz
from serving.formats.pictures.picture_order import in_order
from serving.formats.pictures.picture_sets import MOST_PICTURES, parse_pictures
from serving.http import cells, previews
from serving.http.bodies import MAX_BYTES

OPTIONS = ("model", "version", "grid", "cells", "panels")
_PAIR = ("context", "candidates")
_SWITCH = {"true": True, "1": True, "false": False, "0": False}
#: In bytes. The largest puzzle's cells need a fraction of it.
_LONGEST_CELLS = 100_000

# A malformed form is the client's news, not the operator's.
logging.getLogger("python_multipart").setLevel(logging.CRITICAL)


class Upload(NamedTuple):
    """What a request to `/score` holds.

    Attributes:
        outlines: Where each cell of the matrix and each candidate was found, if in pictures.
        panels: Pictures of the panels as they were read, if the options ask for them.
    """

    puzzle: Puzzle
    options: dict[str, str]
    outlines: list[dict[str, Any] | None] | None
    panels: dict[str, list[str]] | None


class _Part(NamedTuple):
    field: str
    filename: str | None
    data: bytes

    @property
    def name(self) -> str:
        return (self.filename or self.field)[:200]


def parse_upload(body: bytes, content_type: str, query: Mapping[str, str]) -> Upload:
    """Reads a form, or else the body as one file."""
    files, options = _files_and_options(body, content_type, query)
    wants_panels, grid = is_on(options, "panels"), options.get("grid", "").strip() or None
    if marked := options.pop("cells", ""):
        if grid:
            raise UserError("send either grid or cells, since both say where the panels lie")
        order = list(range(len(files)))
        puzzle = cells.cut([(file.name, file.data) for file in files], marked, _source(files))
    else:
        order, context = _order(files)
        puzzle = _puzzle([files[i] for i in order], grid, context)
    panels = previews.of_panels(puzzle) if wants_panels else None
    return Upload(puzzle, options, _outlines(puzzle, order), panels)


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


def _puzzle(files: list[_Part], grid: str | None, context: int | None) -> Puzzle:
    zipped = [file for file in files if file.data.startswith(b"PK")]
    for file in zipped:
        _refuse_other_zips(file)
    if zipped:
        if len(files) > 1:
            raise UserError("an npz file is a whole puzzle; send one puzzle a request")
        return parse_npz(files[0].data, files[0].name)
    return parse_pictures([(file.name, file.data) for file in files], _source(files), grid, context)


def _source(files: list[_Part]) -> str:
    return " + ".join(file.name for file in files) if len(files) < 3 else "the upload"


def _refuse_other_zips(file: _Part) -> None:
    """Office documents and archives begin as npz files do."""
    try:
        with zipfile.ZipFile(io.BytesIO(file.data)) as archive:
            members = archive.namelist()
    except Exception:  # However it is damaged, the reader of npz files has the words for it.
        return
    if members and not any(member.endswith(".npy") for member in members):
        raise UserError(
            f"{file.name}: is a document or a zip archive, not a picture or an npz file; "
            "send a screenshot of the puzzle, or a file from within the archive"
        )


def _outlines(puzzle: Puzzle, order: list[int]) -> list[dict[str, Any] | None] | None:
    """Counts the pictures as they were sent, not as they were read."""
    if not puzzle.outlines:
        return None
    return [x and cells.described((order[x[0]], x[1])) for x in puzzle.outlines]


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
