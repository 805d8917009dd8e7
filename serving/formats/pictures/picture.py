"""A PNG, JPEG or WebP picture as an array of greys."""

import io
import warnings

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from serving.common.errors import UserError

#: The largest picture. Its header is checked against this before any pixel is decoded.
MAX_PIXELS = 100_000_000

SUFFIXES = (".png", ".jpg", ".jpeg", ".webp")
_FORMATS = ("PNG", "JPEG", "WEBP")


def decode(data: bytes, source: str, room: int = MAX_PIXELS) -> np.ndarray:
    """Returns uint8 `(height, width)`, upright by its EXIF tag and white where transparent.

    The pictures of one puzzle share the limit, of which `room` pixels are left.

    Raises:
        UserError: The bytes are damaged, too large or in another format.
    """
    what = "the picture has" if room == MAX_PIXELS else "the puzzle's pictures have"
    too_large = UserError(f"{source}: {what} over {MAX_PIXELS // 10**6} megapixels; scale down")
    try:
        # Pillow warns of odd metadata, and of sizes a little under this module's limit.
        with warnings.catch_warnings(action="ignore"):
            with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
                if image.width * image.height > room:
                    raise too_large
                image.verify()  # Loading alone skips a PNG's checksums.
            with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
                ImageOps.exif_transpose(image, in_place=True)
                return _grey(image)
    except UserError:
        raise
    except Image.DecompressionBombError as error:
        raise too_large from error
    except UnidentifiedImageError as error:
        raise UserError(
            f"{source}: not a readable PNG, JPEG or WebP picture; save it in one of these formats"
        ) from error
    except Exception as error:  # Pillow's parsers raise a dozen kinds.
        raise UserError(
            f"{source}: the picture is damaged or cut short; copy or save it again"
        ) from error


def _grey(image: Image.Image) -> np.ndarray:
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip instead of scaling.
        deep = np.asarray(image)
        grey = (deep >> 8).astype(np.uint8)
        if "transparency" in image.info:
            grey[deep == image.info["transparency"]] = 255
        return grey
    if not image.has_transparency_data:
        return np.array(image.convert("L"))
    layer, page = image.convert("RGBA"), Image.new("L", image.size, 255)
    page.paste(layer.convert("L"), mask=layer.getchannel("A"))
    return np.array(page)
