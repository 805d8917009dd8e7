"""The setting `outliers`: panels that are foreign to a family, so that a solver learns to say so.

Letters and strokes cannot be drawn on a device. So the host makes a stock of foreign panels
once, and the step picks from it and mirrors what it picks.
"""

from functools import cache

import numpy as np
from keras import ops
from PIL import Image, ImageDraw, ImageFont

from serving.formats.puzzle import PANEL_SIDE
from training.common import hashing
from training.data import pgm, raven
from training.data.drawn import DrawnGenerator
from training.data.lookups import Tensor, Tensors

_SHAPE = (PANEL_SIDE, PANEL_SIDE)
_LETTERS = list("ABCDEFGHKMNRSWXYZabcdefghkmnrstwxyz0123456789?&%#")
#: How many of the stock's 300 runs of panels are of each kind. PGM's own panels have lines, so a
#: model that is taught to call strokes foreign unlearns how to read those.
_RUNS = {
    "pgm": {"raven": 120, "inverted": 15, "texture": 60, "doodle": 75, "flat": 30},
    "raven": {
        **{"pgm": 45, "inverted": 6, "texture": 24, "doodle": 18, "flat": 12},
        **{"drawn": 75, "strokes": 120},
    },
}
_RUN_LENGTH = 3


def with_outliers(panels: Tensor, keys: Tensor, family: str) -> tuple[Tensor, Tensors]:
    """Gives each puzzle 4 or 16 foreign panels of one kind. The label `known` is 0 for those."""
    stock, runs = _stock(family)
    numbers = hashing.uniform(keys[:, None], ops.arange(66, dtype="int32"))
    lots, picks, *mirrors = ops.unstack(ops.reshape(numbers[:, 2:], (-1, 4, 16)), axis=1)
    ranks = ops.sum(ops.cast(lots[:, None] < lots[..., None], "float32"), axis=-1)
    replaced = ranks < ops.where(numbers[:, :1] < 0.5, 4.0, 16.0)

    run = ops.take(runs, ops.cast(numbers[:, 1:2] * len(runs), "int32"), axis=0)
    start, length, overlaid = ops.unstack(run, axis=-1)
    picks = ops.cast(start + ops.floor(picks * length), "int32")
    foreign = ops.view(ops.take(stock, picks, axis=0), "uint8")
    for axis, mirror in enumerate(mirrors, 2):
        foreign = ops.where(mirror[..., None, None] < 0.5, ops.flip(foreign, axis), foreign)
    foreign = ops.where(overlaid[..., None, None] > 0, ops.minimum(panels, foreign), foreign)
    known = 1 - ops.cast(replaced, "float32")
    return ops.where(replaced[..., None, None], foreign, panels), {"known": known}


@cache
def _stock(family: str) -> tuple[np.ndarray, np.ndarray]:
    """Returns foreign panels, and for each run where to pick, among how many, and if to overlay."""
    rng = np.random.default_rng(0)
    panels: list[np.ndarray] = []
    runs = []
    for kind, count in _RUNS[family].items():
        first = len(panels)
        for _ in range(count):
            # Flat panels of one puzzle have one grey. Other kinds mix all their runs.
            pool = (len(panels), 1) if kind == "flat" else (first, count * _RUN_LENGTH)
            runs.append((*pool, kind == "strokes"))
            panels += list(_foreign_panels(kind, family, rng)[:_RUN_LENGTH])
    # Without XLA a GPU cannot gather uint8, so the bytes pass as float32.
    return np.array(panels).view(np.float32), np.array(runs, np.float32)


def _foreign_panels(kind: str, family: str, rng: np.random.Generator) -> np.ndarray:
    index = int(rng.integers(2**62))
    if kind == "pgm":
        scene = pgm.PgmGenerator().scene("train", index)
        return pgm.draw(scene.shapes, scene.lines)
    if kind in ("raven", "inverted"):
        other = raven.RavenGenerator().scene("train", index)
        panels = raven.draw(other.layout, other.panels)
        return 255 - panels if kind == "inverted" else panels
    if kind == "flat":  # PGM has empty panels of its own
        grey = 255 if family == "raven" and rng.random() < 0.7 else rng.integers(230)
        return np.full((1, *_SHAPE), grey, np.uint8)
    if kind == "drawn":
        drawn = np.concatenate(DrawnGenerator().scene("train", index).draw())
        pictures = map(Image.fromarray, rng.choice(drawn, _RUN_LENGTH))
        return np.array([x.resize(_SHAPE, Image.Resampling.LANCZOS) for x in pictures])
    draw = {"texture": _texture, "doodle": _doodle, "strokes": _strokes}[kind]
    return np.stack([draw(rng) for _ in range(_RUN_LENGTH)])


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
