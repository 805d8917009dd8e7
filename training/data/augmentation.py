"""Augmentation, in `keras.ops`. It runs in the training step, wherever the puzzles were drawn.

Each kind is a function of uint8 panels `(puzzles, panels, side, side)`, with or without a last axis
of colours, and of an int32 key for each puzzle. It returns new panels, and the labels that change.
"""

import io
import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from keras import ops
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile
from scipy.fft import dct

from serving.formats.puzzle import PANEL_SIDE
from training.common import hashing
from training.data.lookups import Tensor, Tensors

#: JPEG works on square blocks with this side, which divides that of every model's panels.
_BLOCK = 8
#: Stands for the quality of a picture that is not saved as a JPEG.
LOSSLESS = 100


class Augmentation(NamedTuple):
    """Changes a `share` of a batch, from `start` on. Both are fractions of its length.

    A batch is in random order, so that is a random choice, and the other puzzles cost nothing.
    """

    change: Callable[[Tensor, Tensor], tuple[Tensor, Tensors]]
    share: float
    start: float = 0.0

    def __call__(self, batch: Tensors, keys: Tensor, stream: int) -> Tensors:
        """Takes the `context`, the `candidates` and labels. A label that it lacks is not added."""
        if not self.share:
            return batch
        size, count = batch["context"].shape[:2]
        low, high = self.start * size, min(self.start + self.share, 1) * size
        rows = slice(math.floor(low), math.ceil(high))
        panels = ops.concatenate([batch["context"][rows], batch["candidates"][rows]], axis=1)
        panels, changed = self.change(panels, hashing.derive(keys[rows], stream))
        changed |= {"context": panels[:, :count], "candidates": panels[:, count:]}
        # A row that lies partly within the share is changed that often.
        places = ops.arange(rows.start, rows.stop, dtype="float32") + hashing.uniform(keys[rows], 0)
        chosen = ops.logical_and(places >= low, places < high)

        def merged(old: Tensor, new: Tensor) -> Tensor:
            new = ops.where(ops.reshape(chosen, (-1, *[1] * (len(old.shape) - 1))), new, old[rows])
            return ops.concatenate([old[: rows.start], new, old[rows.stop :]])

        return {
            name: merged(x, changed[name]) if name in changed else x for name, x in batch.items()
        }


def worn(panels: Tensor, keys: Tensor) -> tuple[Tensor, Tensors]:
    """Does what copying does: rescaling, JPEG, shifts and bits of frame."""
    _, count, side, *_ = panels.shape
    scale = 1 - 0.67 * _sometimes(keys, 0, 0.65, 0, 1, 0) ** 1.3
    quality = ops.cast(_sometimes(keys, 1, 0.7, 40, 96, LOSSLESS), "int32")
    reach = ops.round(_per_puzzle(keys, 2, 0, 2))
    shifts = [ops.floor((2 * reach + 1) * _per_panel(keys, x, count)) - reach for x in (3, 4)]
    nearest = _per_puzzle(keys, 5) < 0.25
    ink = copied(_to_ink(panels), ops.round(scale * side) / side, nearest, quality, shifts)

    # A frame darkens about half of each panel's four edges, each to a grey of its own.
    framed = ops.cast(_per_puzzle(keys, 6) < 0.3, "float32")
    top, bottom, left, right = (
        framed * (255 - 510 * _per_panel(keys, stream, count)) for stream in range(7, 11)
    )
    first, last = np.eye(side, dtype="float32")[[0, -1]]
    ink = ops.maximum(ink, top * first[:, None] + bottom * last[:, None])
    return _to_panels(ops.maximum(ink, left * first + right * last)), {}


def copied(
    ink: Tensor, scale: Tensor, nearest: Tensor, quality: Tensor, shifts: list[Tensor]
) -> Tensor:
    """Shrinks, saves as a JPEG, enlarges bilinearly and shifts. White comes in at the edge.

    All but JPEG's rounding is linear. So one matrix an axis shrinks a panel and takes its
    frequencies, and another undoes both. The small picture lies in the corner of one of full size.

    Args:
        ink: The planes, over which the other arguments broadcast.
        scale: The side of the small picture, as a share of the panel's.
        nearest: Whether it takes the nearest pixel, and not an average.
        quality: The JPEG's, or `LOSSLESS`.
        shifts: Whole pixels, down and to the right.
    """
    side, blocks = ink.shape[-1], ink.shape[-1] // _BLOCK
    middles = ops.arange(side, dtype="float32") + 0.5
    cosines = np.kron(np.eye(blocks), dct(np.eye(_BLOCK), axis=0, norm="ortho")).astype("float32")
    # Beyond the small picture its last row repeats, as it does in a JPEG's last block.
    centres = ops.minimum(middles[:, None], ops.round(scale * side) - 0.5) / scale
    picking = ops.cast(ops.floor(centres) + 0.5 == middles, "float32")
    shrinking = ops.where(nearest, picking, _normalised(_tent(centres - middles, 1 / scale)))
    forward = ops.matmul(cosines, shrinking)

    steps = ops.take(_jpeg_steps(), quality[..., 0, 0], axis=0)
    steps = ops.tile(steps, (1, 1, 1, blocks, blocks))
    frequencies = ops.round(_resampled(ink, forward, forward) / steps) * steps

    enlarging = _normalised(_tent(scale * middles[:, None] - middles, 1.0))
    # A shift picks other rows of the matrix. Each puzzle's have two of zeros at either end.
    backward = ops.pad(ops.matmul(enlarging, cosines.T)[:, 0, 0], ((0, 0), (2, 2), (0, 0)))
    starts = ops.reshape(ops.arange(ink.shape[0], dtype="float32"), (-1, 1, 1, 1)) * (side + 4) + 2
    rows = [ops.cast(starts + middles - shift[..., 0], "int32") for shift in shifts]
    down, across = (ops.take(ops.reshape(backward, (-1, side)), x, axis=0) for x in rows)
    return _resampled(frequencies, down, across)


def varied(panels: Tensor, keys: Tensor) -> tuple[Tensor, Tensors]:
    """Mirrors, turns, scales and inks anew. Each panel also moves a little on its own.

    The answer stays right, whatever the rules are. The label `attributes` becomes unknown, since
    it names slots, which a mirror exchanges.
    """
    _, count, side, *_ = panels.shape
    ink = _to_ink(panels)
    paper = ops.min(ink[:, :3], axis=(1, 3, 4), keepdims=True)
    ink = ops.relu(ink - paper) / 255
    ink = ops.where(_per_puzzle(keys, 0) < 0.5, ops.swapaxes(ink, 3, 4), ink)

    wobbles = [2 * _per_panel(keys, stream, count) - 1 for stream in (1, 13, 14)]
    scale = _sometimes(keys, 2, 0.3, 0.75, 1.08, 1)
    scale *= 1 + _sometimes(keys, 3, 0.15, 0, 0.025, 0) * wobbles[2]
    blur = ops.maximum(_sometimes(keys, 4, 0.2, 1, 1.8, 1), 1 / scale)
    reach, places, matrices = _sometimes(keys, 5, 0.3, 0, side / 60, 0), _places(side), []
    for axis in range(2):
        shift = _sometimes(keys, 6 + axis, 0.3, -side / 25, side / 25, 0) + reach * wobbles[axis]
        mirror = _sometimes(keys, 8 + axis, 0.5, -1, -1, 1)
        weights = _tent((places[:, None] - shift) / (mirror * scale) - places, blur)
        # Beyond the old panel's edge there is only paper, so there they add up to less than 1.
        matrices.append(weights / ops.maximum(ops.sum(weights, axis=-1, keepdims=True), 1.0))
    ink = _resampled(ink, *matrices)

    # A power below 1 thickens thin lines and darkens greys, as a copier does.
    ink = ops.power(ink, _sometimes(keys, 10, 0.3, 0.65, 1.4, 1))
    ink *= 255 * _sometimes(keys, 11, 0.15, 0.45, 1, 1)
    # One fixed grain, different for each panel, serves as well as new noise and costs far less.
    grain = np.random.default_rng(0).random((count, 1, side, side), "float32") - 0.5
    ink += paper + _sometimes(keys, 12, 0.15, 0, 24, 0) * ops.convert_to_tensor(grain)
    return _to_panels(ink), {"attributes": -1.0}


def disturbed(panels: Tensor, keys: Tensor, share: float = 1.0) -> tuple[Tensor, Tensors]:
    """Moves, scales and tints each puzzle with the probability `share`, and says by how much.

    The label `poses`, which an `Aligner` learns to estimate, is `(puzzles, 4)`: the shift down and
    right in pixels, and the logarithms of the scale and of the contrast.
    """
    side, chosen = panels.shape[2], _per_puzzle(keys, 0) < share

    def value(stream: int, chance: float, low: float, high: float, usual: float) -> Tensor:
        return ops.where(chosen, _sometimes(keys, stream, chance, low, high, usual), usual)

    scale = value(1, 0.7, 0.76, 1.14, 1.0)
    spread = value(2, 0.6, 0.52, 1.3, 1.0)  # 0.5 takes the nearest pixel, and 1 is bilinear
    paper, black = value(3, 0.5, 205.0, 255.0, 255.0), value(4, 0.35, 0.0, 60.0, 0.0)
    moves, shifts, matrices = value(5, 0.7, 1.0, 1.0, 0.0), [], []
    for stream in (6, 7):
        shift = moves * _per_puzzle(keys, stream, -8.0, 8.0)
        # A picture that is only moved was cut in another place, so it moves by whole pixels.
        shifts.append(ops.where(scale == 1, ops.round(shift), shift) * (side / PANEL_SIDE))
        weights = _tent((_places(side)[:, None] - shifts[-1]) / scale - _places(side + 2), spread)
        weights /= ops.maximum(ops.sum(weights, axis=-1, keepdims=True), 1e-6)
        matrices.append(weights[..., 1:-1])

    ink = _to_ink(panels)
    # What comes in at the edge is the panel's own paper, which may be dark.
    rim = ops.concatenate([ink[..., 2, ::4], ink[..., -3, ::4]], axis=-1)
    ground = ops.top_k(rim, rim.shape[-1] // 2 + 1)[0][..., -1:, None]
    depth = (paper - black) / 255
    ink = _resampled(ink - ground, matrices[0] * depth, matrices[1])
    ink += ground * depth + 255 - paper
    poses = ops.stack([*shifts, ops.log(scale), ops.log(1 - black / paper)], axis=1)
    return _to_panels(ink), {"poses": ops.reshape(poses, (-1, 4))}


def _to_ink(panels: Tensor) -> Tensor:
    """Returns float32 planes `(puzzles, panels, colours, side, side)`, in which white is 0."""
    planes = panels[:, :, None] if len(panels.shape) == 4 else ops.moveaxis(panels, -1, 2)
    return 255 - ops.cast(planes, "float32")


def _to_panels(ink: Tensor) -> Tensor:
    planes = ops.cast(ops.clip(255.5 - ink, 0, 255), "uint8")  # the cast rounds down
    return ops.squeeze(planes, 2) if planes.shape[2] == 1 else ops.moveaxis(planes, 2, -1)


def _resampled(ink: Tensor, down: Tensor, across: Tensor) -> Tensor:
    """Applies a `(to, from)` matrix along each axis. Their leading axes broadcast."""
    return ops.matmul(down, ops.matmul(ink, ops.swapaxes(across, -1, -2)))


def _tent(distances: Tensor, reach: Tensor | float) -> Tensor:
    """The weights of linear interpolation, which a `reach` over 1 turns into a blur."""
    return ops.relu(1 - ops.abs(distances) / reach)


def _per_puzzle(keys: Tensor, stream: int, low: float = 0.0, high: float = 1.0) -> Tensor:
    """Returns a uniform random number for each puzzle, shaped to broadcast over planes."""
    return ops.reshape(low + (high - low) * hashing.uniform(keys, stream), (-1, 1, 1, 1, 1))


def _per_panel(keys: Tensor, stream: int, count: int) -> Tensor:
    """Does the same for each of a puzzle's `count` panels, from 0 to 1."""
    places = ops.arange(count, dtype="int32")
    numbers = hashing.uniform(hashing.derive(keys, stream)[:, None], places)
    return ops.reshape(numbers, (-1, count, 1, 1, 1))


def _sometimes(
    keys: Tensor, stream: int, chance: float, low: float, high: float, otherwise: float
) -> Tensor:
    """Returns for each puzzle, with this `chance`, a number from `low` to `high`."""
    number = _per_puzzle(keys, stream)
    return ops.where(number < chance, low + (high - low) * number / chance, otherwise)


def _places(side: int) -> Tensor:
    """Returns the middle of each pixel along a side, measured from the middle of the panel."""
    return ops.arange(side, dtype="float32") - (side - 1) / 2


def _normalised(weights: Tensor) -> Tensor:
    return weights / ops.sum(weights, axis=-1, keepdims=True)


@cache
def _jpeg_steps() -> np.ndarray:
    """Returns `(qualities, 8, 8)`: the step to which Pillow's JPEG rounds each frequency."""
    tables = np.full((LOSSLESS + 1, _BLOCK**2), 0.01, np.float32)
    for quality in range(LOSSLESS):
        file = io.BytesIO()
        Image.new("L", (_BLOCK, _BLOCK)).save(file, "JPEG", quality=quality)
        tables[quality] = JpegImageFile(io.BytesIO(file.getvalue())).quantization[0]
    return tables.reshape(-1, _BLOCK, _BLOCK)
