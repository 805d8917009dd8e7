"""What `wear.py` does to a puzzle on the host, in `keras.ops`.

Shapes may not change inside a compiled step. So a shrunken panel stays in the top left corner
of one of full size, and rescaling is a product with a matrix of weights.
"""

import io
from functools import cache

import numpy as np
from keras import ops
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from training.common import hashing
from training.data.lookups import Tensor, look_up
from training.data.wear import COMPRESSED, FRAMED, QUALITIES, REACHES, RESCALED, scale_at

#: JPEG works on square blocks with this side.
_BLOCK = 8


def worn(panels: Tensor, keys: Tensor, share: float) -> Tensor:
    """Damages a share of the puzzles.

    Args:
        panels: uint8 `(puzzles, panels, side, side)`, where the side is a multiple of 8.
        keys: An int32 for each puzzle.
        share: How likely each puzzle is to be damaged.
    """

    def happens(stream: int, chance: float) -> Tensor:
        return hashing.uniform(keys, stream) < chance

    def where(chosen: Tensor, changed: Tensor, unchanged: Tensor) -> Tensor:
        return ops.where(chosen[:, None, None, None], changed, unchanged)

    side = panels.shape[-1]
    scale = ops.where(happens(0, RESCALED), scale_at(hashing.uniform(keys, 1)), 1.0)
    scale = ops.round(scale * side) / side
    small = shrunk(ops.cast(panels, "float32"), scale, nearest=happens(2, 0.25))
    quality = QUALITIES[0] + hashing.below(keys, 3, QUALITIES[1] - QUALITIES[0])
    small = where(happens(4, COMPRESSED), compressed(small, quality), small)
    pixels = ops.cast(enlarged(small, scale), "uint8")

    places = ops.arange(panels.shape[1], dtype="int32")
    panel_keys = hashing.derive(hashing.derive(keys, 5)[:, None], places)  # (puzzles, panels)
    reach = look_up(np.array(REACHES, np.int32), hashing.below(keys, 6, len(REACHES)))[:, None]
    for axis in (2, 3):
        pixels = _shifted(pixels, hashing.below(panel_keys, axis, 2 * reach + 1) - reach, axis)
    pixels = where(happens(7, FRAMED), _framed(pixels, hashing.derive(panel_keys, 0)), pixels)
    return where(happens(8, share), pixels, panels)


def shrunk(panels: Tensor, scale: Tensor, nearest: Tensor) -> Tensor:
    """Shrinks each puzzle by its scale, by averaging or by taking the nearest pixel."""
    scale, side = scale[:, None, None], panels.shape[-1]
    pixels = np.arange(side, dtype=np.float32)
    # Beyond the small picture its last row repeats, as it does in a JPEG's last block.
    centres = (ops.minimum(pixels[:, None], ops.round(scale * side) - 1) + 0.5) / scale
    averaging = ops.relu(1 - ops.abs(centres - (pixels + 0.5)) * scale)  # (puzzles, to, from)
    picking = ops.cast(ops.equal(ops.floor(centres), pixels), "float32")
    return _resampled(panels, ops.where(nearest[:, None, None], picking, averaging))


def enlarged(panels: Tensor, scale: Tensor) -> Tensor:
    """Brings what `shrunk` made back to full size, bilinearly."""
    pixels = np.arange(panels.shape[-1], dtype=np.float32)
    centres = scale[:, None, None] * (pixels[:, None] + 0.5)
    return _resampled(panels, ops.relu(1 - ops.abs(centres - (pixels + 0.5))))


def compressed(panels: Tensor, quality: Tensor) -> Tensor:
    """Rounds each block's frequencies as a JPEG of each puzzle's quality does."""
    blocks = panels.shape[-1] // _BLOCK
    frequency, pixel = np.ogrid[:_BLOCK, :_BLOCK]
    cosines = np.cos((2 * pixel + 1) * frequency * np.pi / (2 * _BLOCK))
    cosines /= np.linalg.norm(cosines, axis=1, keepdims=True)
    transform = ops.convert_to_tensor(np.kron(np.eye(blocks), cosines)[None], "float32")
    steps = ops.tile(look_up(_jpeg_steps(), quality), (1, blocks, blocks))[:, None]
    rounded = ops.round(on_both_axes(panels - 128, transform, transform) / steps) * steps
    inverse = ops.transpose(transform, (0, 2, 1))
    restored = on_both_axes(rounded, inverse, inverse)
    return ops.clip(ops.round(restored + 128), 0, 255)


def _resampled(panels: Tensor, weights: Tensor) -> Tensor:
    shares = weights / ops.sum(weights, axis=-1, keepdims=True)
    return ops.round(on_both_axes(panels, shares, shares))


def on_both_axes(panels: Tensor, down: Tensor, across: Tensor) -> Tensor:
    """Applies each puzzle's two `(to, from)` matrices down and across its panels."""
    _, count, side, _ = panels.shape
    for matrices in (across, down):
        rows = ops.reshape(panels, (-1, count * side, side))
        mapped = ops.matmul(rows, ops.transpose(matrices, (0, 2, 1)))
        panels = ops.transpose(ops.reshape(mapped, (-1, count, side, side)), (0, 1, 3, 2))
    return panels


def _shifted(panels: Tensor, offsets: Tensor, axis: int) -> Tensor:
    """Moves each panel along an axis by its own offset. White comes in at the edge."""
    side, margin = panels.shape[axis], max(REACHES)
    widths = [(margin, margin) if each == axis else (0, 0) for each in range(4)]
    padded = ops.pad(panels, widths, constant_values=255)
    for offset in range(-margin, margin + 1):
        window = (*[slice(None)] * axis, slice(margin + offset, margin + offset + side))
        panels = ops.where((offsets == offset)[..., None, None], padded[window], panels)
    return panels


def _framed(panels: Tensor, panel_keys: Tensor) -> Tensor:
    """Darkens about half of each panel's four edges, each to a grey of its own."""
    rows, columns = np.ogrid[: panels.shape[2], : panels.shape[3]]
    edges = (rows == 0, rows == rows.max(), columns == 0, columns == columns.max())
    for stream, edge in enumerate(edges):
        greys = ops.minimum(hashing.below(panel_keys, stream, 512), 255)[..., None, None]
        panels = ops.minimum(panels, ops.cast(ops.where(edge, greys, 255), "uint8"))
    return panels


@cache
def _jpeg_steps() -> np.ndarray:
    """Returns `(qualities, 8, 8)`: the step to which Pillow's JPEG rounds each frequency."""
    tables = []
    for quality in range(QUALITIES[1]):
        file = io.BytesIO()
        Image.new("L", (_BLOCK, _BLOCK)).save(file, "JPEG", quality=quality)
        tables.append(JpegImageFile(io.BytesIO(file.getvalue())).quantization[0])
    return np.array(tables, np.float32).reshape(-1, _BLOCK, _BLOCK)
