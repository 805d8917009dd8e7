"""Decodes the bytes of a picture."""

import io
import math
import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from serving.common.errors import UserError
from serving.formats.pictures.geometry import Area, scaling

#: The largest picture. Its header is checked against this before any pixel is decoded.
MAX_PIXELS = 100_000_000
#: A picture with more pixels than this is scaled down as it is decoded.
_WORKING_PIXELS = 9_000_000

#: The formats that Pillow hands to another program, or recognises and cannot decode.
_NOT_READ = {"EPS", "WMF", "IPTC", "BUFR", "GRIB", "HDF5", "MPEG"}
#: What people take for pictures. They are refused with the remedy, and not passed over.
_FOREIGN_SUFFIXES = (".heic", ".heif", ".pdf", ".eps", ".svg", ".wmf", ".emf", ".jxl")
_SCREENSHOT = "take a screenshot of the puzzle, or export it as PNG"
#: `Image.open` cannot say what these are: their first bytes, their name and the remedy.
_FOREIGN = (
    (rb"....ftyp(hei|hev|m[is]f1)", "a HEIC photo", "export it as JPEG or PNG"),
    (rb"%PDF", "a PDF document", _SCREENSHOT),
    (rb"%!PS", "a PostScript drawing", _SCREENSHOT),
    (rb".*<svg", "an SVG drawing", _SCREENSHOT),
)

# Pillow warns of odd metadata, and of sizes a little under this module's limit. The filter is set
# once, because `catch_warnings` is not safe among threads.
warnings.filterwarnings("ignore", module=r"PIL\.")


@dataclass(frozen=True, eq=False)
class Picture:
    """An upright picture, perhaps scaled or straightened since it was given.

    Attributes:
        grey: uint8 `(height, width)`, white where the picture is transparent.
        colour: uint8 `(height, width, 3)`, unless the file holds only greys.
        given_size: The width and height as given.
        to_given: The 3 x 3 matrix that takes `(x, y, 1)` here to the picture as given.
        index: Its place among the puzzle's pictures.
    """

    grey: np.ndarray
    colour: np.ndarray | None
    given_size: tuple[int, int]
    to_given: np.ndarray
    index: int

    def mapped(self, change: Callable[[np.ndarray], Any], back: np.ndarray | None = None) -> Self:
        """Changes the greys and the colours alike. If that moves them, `back` undoes the move."""
        colour = None if self.colour is None else change(self.colour)
        to_given = self.to_given if back is None else self.to_given @ back
        return replace(self, grey=change(self.grey), colour=colour, to_given=to_given)

    def cropped(self, area: Area) -> Self:
        return self.mapped(lambda x: x[area], scaling(1, (area[1].start, area[0].start)))

    def retouched(self, area: Area, change: Callable[[np.ndarray], Any]) -> Self:
        """Returns a copy in which the pixels of an area are what `change` makes of them."""

        def retouch(pixels: np.ndarray) -> np.ndarray:
            pixels = pixels.copy()
            pixels[area] = change(pixels[area])
            return pixels

        return self.mapped(retouch)


@cache
def _formats() -> list[str]:
    Image.init()
    return [name for name in Image.ID if name not in _NOT_READ]


@cache
def suffixes() -> frozenset[str]:
    """Returns the suffixes of pictures, with their dots."""
    known = Image.registered_extensions()
    return frozenset([*(x for x in known if known[x] not in _NOT_READ), *_FOREIGN_SUFFIXES])


def has_picture_header(path: Path) -> bool:
    """Whether a file is a picture, whatever its name."""
    try:
        Image.open(path, formats=_formats()).close()
    except Image.DecompressionBombError:
        return True
    except Exception:  # Pillow's parsers raise a dozen kinds.
        return False
    return True


def decode(data: bytes, source: str, room: int = MAX_PIXELS, trim: bool = False) -> Picture:
    """Returns the first frame, upright by its EXIF tag, if it has at most `room` pixels.

    With `trim`, a long page that must be scaled down first loses its blank ends.
    """
    what = "the picture has" if room == MAX_PIXELS else "the puzzle's pictures have"
    too_large = UserError(f"{source}: {what} over {MAX_PIXELS // 10**6} megapixels; scale down")
    try:
        with Image.open(io.BytesIO(data), formats=_formats()) as image:
            if image.width * image.height > room:
                raise too_large
            image.verify()  # Loading alone skips a PNG's checksums.
        with Image.open(io.BytesIO(data), formats=_formats()) as image:
            return _picture(image, trim)
    except UserError:
        raise
    except Image.DecompressionBombError as error:
        raise too_large from error
    except UnidentifiedImageError as error:
        raise UserError(f"{source}: {_why_unreadable(data)}") from error
    except Exception as error:  # Pillow's parsers raise a dozen kinds.
        raise UserError(
            f"{source}: the picture is damaged or cut short; copy or save it again"
        ) from error


def decode_all(files: Sequence[tuple[str, bytes]]) -> list[Picture]:
    """Takes the names and the bytes of one puzzle's pictures, which share the limit."""
    pictures: list[Picture] = []
    for name, data in files:
        room = MAX_PIXELS - sum(math.prod(x.given_size) for x in pictures)
        pictures.append(replace(decode(data, name, room), index=len(pictures)))
    return pictures


def _why_unreadable(data: bytes) -> str:
    if not data:
        return "the file is empty; copy or save it again"
    for signature, name, remedy in _FOREIGN:
        if re.match(signature, data[:1024], re.DOTALL):
            return f"is {name}, which cannot be read; {remedy}"
    return "not a readable picture; save it as PNG, JPEG, WebP, GIF, BMP, TIFF or AVIF"


def _picture(image: Image.Image, trim: bool) -> Picture:
    longest, shortest = max(image.size), min(image.size)
    shrink = math.ceil(math.sqrt(longest * shortest / _WORKING_PIXELS))
    trim &= shrink > 1 and longest > 3 * shortest
    if shrink > 1 and not trim:  # A JPEG decodes much faster at a half or a quarter of its size.
        image.draft(None, (max(image.width // shrink, 1), max(image.height // shrink, 1)))
    ImageOps.exif_transpose(image, in_place=True)
    width, height = (longest, shortest) if image.width > image.height else (shortest, longest)
    image = _on_white(image)
    top, bottom = _inked_rows(image) if trim else (0, height)
    if trim:
        image = image.crop((0, top, width, bottom))
        shrink = math.ceil(math.sqrt(width * (bottom - top) / _WORKING_PIXELS))
    if image.width * image.height > _WORKING_PIXELS:
        size = (math.ceil(width / shrink), math.ceil((bottom - top) / shrink))
        image = image.resize(size, Image.Resampling.BOX)
    to_given = np.diag([width / image.width, (bottom - top) / image.height, 1])
    to_given[1, 2] = top
    colour = np.asarray(image) if image.mode == "RGB" else None
    return Picture(np.asarray(image.convert("L")), colour, (width, height), to_given, index=0)


def _inked_rows(image: Image.Image) -> tuple[int, int]:
    """Returns the top and the bottom of the part whose rows differ, with a margin."""
    rows, margin = np.asarray(image.reduce(8).convert("L"), np.int16), image.width // 8
    (changes,) = np.nonzero(abs(np.diff(rows, axis=0)).max(axis=1) > 8)
    first, last = (8 * changes[[0, -1]]).tolist() if len(changes) else (0, 0)
    return max(first - margin, 0), min(last + 16 + margin, image.height)


def _on_white(image: Image.Image) -> Image.Image:
    """Returns 8-bit grey or RGB, with nothing transparent."""
    if image.mode.startswith(("I", "F")):  # Deep greys, which Pillow would clip and not scale.
        deep = np.nan_to_num(np.asarray(image))
        white = next((white for white in (1, 255) if deep.max() <= white), 65535)
        grey = np.rint(deep * np.float32(255 / white)).clip(0, 255).astype(np.uint8)
        if "transparency" in image.info:
            grey[deep == image.info["transparency"]] = 255
        return Image.fromarray(grey)
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if not image.has_transparency_data:
        return image if image.mode == mode else image.convert(mode)
    layer, page = image.convert("RGBA"), Image.new(mode, image.size, "white")
    if layer.getchannel("A").getextrema()[0] == 0 and _is_all_white(layer):
        return ImageOps.invert(layer.getchannel("A"))  # White ink, drawn for a dark page.
    page.paste(layer.convert(mode), mask=layer.getchannel("A"))
    return page


def _is_all_white(layer: Image.Image) -> bool:
    """Whether all that shows is white, and it covers so little that it is ink and no card."""
    shown = layer.convert("L").histogram(layer.getchannel("A"))
    return sum(shown[:240]) == 0 and sum(shown) < 0.6 * layer.width * layer.height
