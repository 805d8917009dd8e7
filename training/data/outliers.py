"""Panels that belong to no puzzle of a family, so that a solver learns to say so."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from serving.formats.puzzle import PANEL_SIDE
from training.data import pgm, raven

_PGM = pgm.PgmGenerator()
_SHAPE = (PANEL_SIDE, PANEL_SIDE)
_LETTERS = list("ABCDEFGHKMNRSWXYZabcdefghkmnrstwxyz0123456789?&%#")
#: The kinds of foreign panel, and how likely each is.
KINDS = {"other": 0.4, "inverted": 0.05, "texture": 0.2, "doodle": 0.25, "flat": 0.1}
#: A foreign puzzle has one of these numbers of foreign panels.
COUNTS = (4, 16)


def _pgm_puzzle(rng: np.random.Generator) -> np.ndarray:
    scene = _PGM.scene("train", int(rng.integers(2**62)))
    return pgm.draw(scene.shapes, scene.lines)


def _raven_puzzle(rng: np.random.Generator) -> np.ndarray:
    scene = raven.RavenGenerator().scene("train", int(rng.integers(2**62)))
    return raven.draw(scene.layout, scene.panels)


class _Foreign(NamedTuple):
    """What is foreign to one family: another's puzzles, and perhaps an empty panel."""

    other_puzzle: Callable[[np.random.Generator], np.ndarray]
    white: bool


#: By the names of the slot models' families.
_FOREIGN = {"pgm": _Foreign(_raven_puzzle, white=False), "raven": _Foreign(_pgm_puzzle, white=True)}


def foreign_panels(family: str, count: int, rng: np.random.Generator) -> np.ndarray:
    """Returns up to 16 uint8 panels of one random kind."""
    return panels_of_kind(rng.choice(list(KINDS), p=list(KINDS.values())), family, count, rng)


def panels_of_kind(kind: str, family: str, count: int, rng: np.random.Generator) -> np.ndarray:
    """Returns up to 16 uint8 panels of one of the `KINDS`."""
    foreign = _FOREIGN[family]
    if kind == "other":
        return foreign.other_puzzle(rng)[:count]
    if kind == "inverted":
        return 255 - _raven_puzzle(rng)[:count]
    if kind == "flat":
        grey = 255 if foreign.white and rng.random() < 0.7 else rng.integers(230)
        return np.full((count, *_SHAPE), grey, np.uint8)
    return np.stack([(_texture if kind == "texture" else _doodle)(rng) for _ in range(count)])


def _texture(rng: np.random.Generator) -> np.ndarray:
    """Noise of any coarseness, from single pixels to the broad patches of a photograph."""
    side = int(2 ** rng.uniform(1.5, 7.4))
    noise = rng.normal(rng.uniform(60, 230), rng.uniform(25, 120), (side, side))
    picture = Image.fromarray(noise.clip(0, 255).astype(np.uint8))
    return np.asarray(picture.resize(_SHAPE, Image.Resampling.BILINEAR))


def _doodle(rng: np.random.Generator) -> np.ndarray:
    """Strokes, boxes and letters on white, as in other kinds of diagram."""
    picture = Image.new("L", _SHAPE, 255)
    draw = ImageDraw.Draw(picture)
    for kind in rng.integers(4, size=rng.integers(2, 7)):
        ink, width = int(rng.integers(150)), int(rng.integers(1, 7))
        points = rng.integers(PANEL_SIDE, size=(4, 2))
        box = [*points.min(axis=0).tolist(), *points.max(axis=0).tolist()]
        if kind == 0:
            draw.line(points.ravel().tolist(), ink, width)
        elif kind == 1:
            font = ImageFont.load_default(int(rng.integers(16, 110)))
            draw.text((box[0], box[1]), "".join(rng.choice(_LETTERS, 4)), ink, font)
        else:
            fill = int(rng.integers(256)) if rng.random() < 0.4 else None
            (draw.rectangle if kind == 2 else draw.ellipse)(box, fill, ink, width)
    return np.asarray(picture)
