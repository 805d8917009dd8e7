"""What copying does to a panel: shifts, rescaling, blur, JPEG, noise and bits of frame.

It is written in `keras.ops` and runs inside the training step, where a GPU does it for next
to nothing. The random choices are made beforehand, from the run's seed and the step.
"""

from typing import Any, NamedTuple

import numpy as np
from keras import ops

from serving.formats.puzzle import PANEL_SIDE

_SIDE, _BLOCK = PANEL_SIDE, 8
#: The luminance quantisers of the JPEG standard (ITU-T T.81, table K.1).
_QUANTISERS = np.array(
    [
        [16, 11, 10, 16, 24, 40, 51, 61],
        [12, 12, 14, 19, 26, 58, 60, 55],
        [14, 13, 16, 24, 40, 57, 69, 56],
        [14, 17, 22, 29, 51, 87, 80, 62],
        [18, 22, 37, 56, 68, 109, 103, 77],
        [24, 35, 55, 64, 81, 104, 113, 92],
        [49, 64, 78, 87, 103, 121, 120, 101],
        [72, 92, 95, 98, 112, 100, 103, 99],
    ],
    np.float32,
)
_TILED = np.tile(_QUANTISERS, (_SIDE // _BLOCK,) * 2)
_WAVES = np.cos(np.outer(np.arange(_BLOCK), np.arange(_BLOCK) + 0.5) * np.pi / _BLOCK)
_DCT = np.float32(
    np.kron(np.eye(_SIDE // _BLOCK), _WAVES / np.linalg.norm(_WAVES, axis=1, keepdims=True))
)
_MIDDLES = np.arange(_SIDE, dtype="float32") + 0.5
_GRAIN = np.random.default_rng(0).standard_normal((_SIDE, _SIDE), np.float32)


class Wear(NamedTuple):
    """The damage to a panel. The defaults do none.

    Attributes:
        scale: The size at which the panel is stored, before it is enlarged again.
        blur: The radius of the shrinking filter in stored pixels; at 0 it picks the nearest.
        phase: Where the stored pixels, and so JPEG's blocks, begin.
        quality: JPEG's, from 1 to 100; at 100 there is no JPEG.
        zoom, down, right: The error with which the panel is cut out again, in pixels.
        gain: The factor on the ink.
        noise: The standard deviation of added grain, in grey levels.
        top, left, bottom, edge: The ink of a one-pixel frame on each side, from 0 to 1.
    """

    scale: Any = 1.0
    blur: Any = 1.0
    phase: Any = 0.0
    quality: Any = 100.0
    zoom: Any = 1.0
    down: Any = 0.0
    right: Any = 0.0
    gain: Any = 1.0
    noise: Any = 0.0
    top: Any = 0.0
    left: Any = 0.0
    bottom: Any = 0.0
    edge: Any = 0.0


def draw_wear(rng: np.random.Generator, puzzles: int, share: float) -> np.ndarray:
    """Returns `(puzzles, 16, len(Wear))`. A puzzle's panels share all but their offsets."""

    def sometimes(chance: float, values: np.ndarray, otherwise: float) -> np.ndarray:
        return np.where(rng.random((puzzles, 1)) < chance, values, otherwise)

    def between(low: float, high: float, panels: int = 1) -> np.ndarray:
        return rng.uniform(low, high, (puzzles, panels))

    reach = sometimes(0.7, between(0, 1.5), 0)
    wear = Wear(
        scale=sometimes(0.6, 1 - 0.67 * between(0, 1) ** 1.5, 1),
        blur=sometimes(0.8, between(0.8, 1.8), 0),
        phase=rng.integers(_BLOCK, size=(puzzles, 16)),
        quality=sometimes(0.65, between(35, 95), 100),
        zoom=sometimes(0.5, between(0.98, 1.02), 1),
        down=reach * (between(-1, 1) + between(-1, 1, 16)),
        right=reach * (between(-1, 1) + between(-1, 1, 16)),
        gain=sometimes(0.3, between(0.97, 1.03), 1),
        noise=sometimes(0.25, between(-5, 5, 16), 0),
        **{side: sometimes(0.15, between(0, 1, 16), 0) for side in Wear._fields[-4:]},
    )
    drawn = np.stack(np.broadcast_arrays(*wear), axis=-1)
    return np.where(rng.random((puzzles, 1, 1)) < share, drawn, Wear()).astype(np.float32)


def apply_wear(panels: Any, drawn: Any) -> Any:
    """Damages uint8 `(puzzles, panels, 160, 160)` as `drawn` from `draw_wear` says."""
    wear = Wear(*ops.unstack(ops.reshape(drawn, (-1, len(Wear._fields), 1, 1)), axis=1))
    ink = 255 - ops.cast(ops.reshape(panels, (-1, _SIDE, _SIDE)), "float32")
    # At full size there is no room on the canvas to move the blocks.
    start = ops.minimum(wear.phase, _SIDE * (1 - wear.scale))
    radius = ops.maximum(wear.blur / wear.scale, 1)
    shrink = _filter((_MIDDLES[:, None] - start) / wear.scale, radius)
    ink = _sandwich(shrink, ink, shrink)
    ink = ops.where(wear.quality < 100, _jpeg(ink, wear.quality), ink)
    cut = (_MIDDLES[:, None] - _SIDE / 2) * wear.zoom + _SIDE / 2
    rows, columns = (_filter((cut + x) * wear.scale + start, 1) for x in (wear.down, wear.right))
    ink = _sandwich(rows, ink, columns) * wear.gain + wear.noise * _GRAIN
    first, last = 255 * np.eye(_SIDE, dtype="float32")[[0, -1]]
    frame = ops.maximum(
        wear.top * first[:, None] + wear.bottom * last[:, None],
        wear.left * first + wear.edge * last,
    )
    worn = 255 - ops.round(ops.clip(ops.maximum(ink, frame), 0, 255))
    return ops.reshape(ops.cast(worn, "uint8"), ops.shape(panels))


def _filter(places: Any, radius: Any) -> Any:
    """Returns triangular weights `(panels, 160, 160)`, a row for each place. Outside is white."""
    weights = ops.relu(1 - ops.abs(places - _MIDDLES) / radius)
    return weights / ops.maximum(ops.sum(weights, axis=-1, keepdims=True), 0.9 * radius)


def _sandwich(rows: Any, pictures: Any, columns: Any) -> Any:
    return ops.matmul(ops.matmul(rows, pictures), ops.swapaxes(columns, -1, -2))


def _jpeg(ink: Any, quality: Any) -> Any:
    percent = ops.where(quality < 50, 5000 / quality, 200 - 2 * quality)
    steps = ops.clip(ops.floor((_TILED * percent + 50) / 100), 1, 255)
    waves = _sandwich(_DCT, 127 - ink, _DCT)
    return ops.clip(127 - _sandwich(_DCT.T, ops.round(waves / steps) * steps, _DCT.T), 0, 255)
