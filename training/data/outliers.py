"""Panels that belong to no puzzle of a family, so that a solver learns to say so."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from serving.formats.puzzle import PANEL_SIDE
from training.data import pgm, raven
from training.data.drawn import DrawnGenerator

_PGM = pgm.PgmGenerator()
_SHAPE = (PANEL_SIDE, PANEL_SIDE)
_LETTERS = list("ABCDEFGHKMNRSWXYZabcdefghkmnrstwxyz0123456789?&%#")
#: This kind is drawn over the puzzle's own panels. The others take their place.
OVERLAID = "strokes"
#: A foreign puzzle has one of these numbers of foreign panels.
COUNTS = (4, 16)


def _pgm_puzzle(rng: np.random.Generator) -> np.ndarray:
    scene = _PGM.scene("train", int(rng.integers(2**62)))
    return pgm.draw(scene.shapes, scene.lines)


def _raven_puzzle(rng: np.random.Generator) -> np.ndarray:
    scene = raven.RavenGenerator().scene("train", int(rng.integers(2**62)))
    return raven.draw(scene.layout, scene.panels)


class Foreign(NamedTuple):
    """What is foreign to one family.

    Attributes:
        other_puzzle: Draws a puzzle of the other family.
        white: Whether an empty panel is foreign.
        kinds: The kinds of foreign panel, and how likely each is.
    """

    other_puzzle: Callable[[np.random.Generator], np.ndarray]
    white: bool
    kinds: dict[str, float]


#: By the names of the slot models' families. PGM's own panels have lines, so a model that is
#: taught to call strokes foreign unlearns how to read those.
FOREIGN = {
    "pgm": Foreign(
        _raven_puzzle,
        white=False,
        kinds={"other": 0.4, "inverted": 0.05, "texture": 0.2, "doodle": 0.25, "flat": 0.1},
    ),
    "raven": Foreign(
        _pgm_puzzle,
        white=True,
        kinds={
            "other": 0.15,
            "inverted": 0.02,
            "texture": 0.08,
            "doodle": 0.06,
            "flat": 0.04,
            "drawn": 0.25,
            "strokes": 0.4,
        },
    ),
}


def spoilt(panels: np.ndarray, family: str, rng: np.random.Generator) -> np.ndarray:
    """Returns foreign panels of one random kind, for up to 16 of the family's uint8 panels."""
    kinds = FOREIGN[family].kinds
    kind = rng.choice(list(kinds), p=list(kinds.values()))
    foreign = panels_of_kind(kind, family, len(panels), rng)
    return np.minimum(panels, foreign) if kind == OVERLAID else foreign


def panels_of_kind(kind: str, family: str, count: int, rng: np.random.Generator) -> np.ndarray:
    """Returns up to 16 uint8 panels of one of the family's foreign `kinds`."""
    foreign = FOREIGN[family]
    if kind == "other":
        return foreign.other_puzzle(rng)[:count]
    if kind == "inverted":
        return 255 - _raven_puzzle(rng)[:count]
    if kind == "flat":
        grey = 255 if foreign.white and rng.random() < 0.7 else rng.integers(230)
        return np.full((count, *_SHAPE), grey, np.uint8)
    if kind == "drawn":
        return _line_drawings(count, rng)
    draw = {"texture": _texture, "doodle": _doodle, "strokes": _strokes}[kind]
    return np.stack([draw(rng) for _ in range(count)])


def _line_drawings(count: int, rng: np.random.Generator) -> np.ndarray:
    """Panels of one puzzle of the family `drawn`."""
    scene = DrawnGenerator().scene("train", int(rng.integers(2**62)))
    panels = rng.choice(np.concatenate(scene.draw()), count)
    return np.array([Image.fromarray(x).resize(_SHAPE, Image.Resampling.LANCZOS) for x in panels])


def _strokes(rng: np.random.Generator) -> np.ndarray:
    """Straight lines, most of them level or upright, which could follow a rule of their own."""
    picture = Image.new("L", _SHAPE, 255)
    ink, width = int(rng.choice([0, int(rng.integers(100))])), int(rng.choice([1, 2, 2, 3]))
    for _ in range(rng.integers(1, 7)):
        # They keep clear of the edge, where a bit of frame is no reason for doubt.
        ends = rng.integers(8, PANEL_SIDE - 8, size=(2, 2))
        axis = rng.integers(2)
        while abs(ends[0, axis] - ends[1, axis]) < PANEL_SIDE // 4:
            ends[:, axis] = rng.integers(8, PANEL_SIDE - 8, size=2)
        if rng.random() < 0.7:
            ends[1, 1 - axis] = ends[0, 1 - axis]
        ImageDraw.Draw(picture).line(ends.ravel().tolist(), ink, width)
    return np.asarray(picture)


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
