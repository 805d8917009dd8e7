"""Panels that belong to no puzzle of a family, so that a solver learns to say so."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from serving.formats.puzzle import PANEL_SIDE
from training.data import pgm, raven

_PGM = pgm.PgmGenerator()
_SHAPE = (PANEL_SIDE, PANEL_SIDE)
_LETTERS = list("ABCDEFGHKMNRSWXYZabcdefghkmnrstwxyz0123456789?&%#")


def foreign_panels(family: str, count: int, rng: np.random.Generator) -> np.ndarray:
    """Returns up to 16 uint8 panels of one random kind."""
    other = "raven" if family == "pgm" else "pgm"
    kind = rng.choice(
        ["other", "inverted", "texture", "doodle", "flat"], p=[0.4, 0.05, 0.2, 0.25, 0.1]
    )
    if kind == "other":
        return _puzzle(other, rng)[:count]
    if kind == "inverted":
        return 255 - _puzzle("raven", rng)[:count]
    if kind == "flat":
        # White is a proper PGM panel.
        grey = 255 if family == "raven" and rng.random() < 0.7 else rng.integers(230)
        return np.full((count, *_SHAPE), grey, np.uint8)
    return np.stack([(_texture if kind == "texture" else _doodle)(rng) for _ in range(count)])


def _puzzle(family: str, rng: np.random.Generator) -> np.ndarray:
    index = int(rng.integers(2**62))
    if family == "pgm":
        scene = _PGM.scene("train", index)
        return pgm.draw(scene.shapes, scene.lines)
    made = raven.RavenGenerator().scene("train", index)
    return raven.draw(made.layout, made.panels)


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
