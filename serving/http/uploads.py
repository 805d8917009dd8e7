"""From the body of `POST /score` to a puzzle. Nothing is written, and a name is only a label."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from python_multipart import FormParser
from python_multipart.multipart import parse_options_header

from serving.common.errors import UserError
from serving.formats import Puzzle
from serving.formats.npz import parse_npz
from serving.formats.pictures.picture_order import in_order
from serving.formats.pictures.picture_sets import MOST_PICTURES, Named, parse_pictures
from serving.http.bodies import MAX_BYTES

OPTIONS = ("model", "version", "grid", "panels")
_PAIR = ("context", "candidates")


class _Part(NamedTuple):
    field: str
    filename: str | None
    data: bytes


def parse_upload(
    body: bytes, content_type: str, query: Mapping[str, str]
) -> tuple[Puzzle, dict[str, str]]:
    """Reads a form, or else the body as one file. Returns the puzzle and the options."""
    form = content_type.lower().startswith("multipart/")
    parts = _parts(body, content_type) if form else [_Part("file", "upload", body)]
    options, files = dict(query), []
    for part in parts:
        if part.filename is None and part.field in OPTIONS:
            options[part.field] = part.data[:1000].decode(errors="replace")
        elif part.field not in ("file", *_PAIR):
            known = ", ".join(("file", *_PAIR, *OPTIONS))
            raise UserError(f"unknown form field {part.field[:40]!r}; there are {known}")
        elif part.data or part.filename:  # a browser sends an unused file field as empty
            files.append(part)
    if unknown := set(options).difference(OPTIONS):
        raise UserError(f"unknown option {min(unknown)[:40]!r}; there are {', '.join(OPTIONS)}")
    if not any(part.data for part in files):
        raise UserError("no file was sent; send an npz file or pictures")
    return _puzzle(files, options.get("grid", "").strip() or None), options


def _puzzle(files: list[_Part], grid: str | None) -> Puzzle:
    def named(field: str) -> tuple[list[Named], int | None]:
        given = [((x.filename or field)[:200], x.data) for x in files if x.field == field]
        # Files of one name stay in the order in which they were sent.
        order = in_order([name for name, _ in given], "the upload")
        return [given[index] for index in order.indices], order.context

    pictures, context = named("file")
    if len(pictures) < len(files):
        first, second = (named(field)[0] for field in _PAIR)
        if pictures or not (first and second):
            raise UserError("send either file, or both context and candidates")
        pictures, context = first + second, len(first)
    if any(data.startswith(b"PK") for _, data in pictures):
        if len(pictures) > 1:
            raise UserError("an npz file is a whole puzzle; send one puzzle a request")
        return parse_npz(pictures[0][1], pictures[0][0])
    source = " + ".join(name for name, _ in pictures) if len(pictures) < 3 else "the upload"
    return parse_pictures(pictures, source, grid, context)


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
