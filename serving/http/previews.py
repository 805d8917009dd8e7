"""Small copies of panels and pictures, as data URLs for the page to show."""

import base64
import io
from typing import Any

import numpy as np
from PIL import Image

from serving.formats import Puzzle
from serving.formats.pictures import picture
from serving.http import cells

_LARGEST_PANEL = 320
_LARGEST_PICTURE = 1600


def of_panels(puzzle: Puzzle) -> dict[str, list[str]]:
    """Returns the panels as they were read, in colour if they have any."""
    panels = [*puzzle.context, *puzzle.candidates] if puzzle.colours is None else puzzle.colours
    urls = [_as_url(panel, _LARGEST_PANEL, "png") for panel in panels]
    count = len(puzzle.context)
    return {"context": urls[:count], "candidates": urls[count:]}


def of_picture(data: bytes, with_cells: bool) -> dict[str, Any]:
    """Returns the picture upright, and the size in pixels that grids and cells refer to."""
    decoded = picture.decode(data, "the picture")
    width, height = decoded.given_size
    pixels = decoded.grey if decoded.colour is None else decoded.colour
    reply = {"width": width, "height": height, "url": _as_url(pixels, _LARGEST_PICTURE, "jpeg")}
    return {**reply, "cells": cells.find(decoded)} if with_cells else reply


def _as_url(pixels: np.ndarray, largest_side: int, kind: str) -> str:
    image, file = Image.fromarray(pixels), io.BytesIO()
    image.thumbnail((largest_side, largest_side))
    image.save(file, kind)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
