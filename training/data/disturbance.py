"""Moves, scales and tints all the panels of a puzzle alike, and says by how much.

It runs inside the training step, in `keras.ops`, wherever the puzzles were drawn.
"""

import numpy as np
from keras import ops

from serving.formats.puzzle import PANEL_SIDE
from training.common import hashing
from training.data.device_wear import on_both_axes
from training.data.lookups import Tensor, Tensors

#: For each change, how likely a disturbed puzzle is to get it, and its least and most value.
_SHIFT = (0.7, -8.0, 8.0)  # pixels of a panel of `PANEL_SIDE`
_SCALE = (0.7, 0.76, 1.14)
_PAPER = (0.5, 205.0, 255.0)
_BLACK = (0.35, 0.0, 60.0)
#: How far a pixel spreads in resampling: from 0.5, the nearest pixel, past 1, which is bilinear.
_SPREAD = (0.6, 0.52, 1.3)


def disturbed(panels: Tensors, keys: Tensor, share: float) -> tuple[Tensors, Tensor]:
    """Disturbs a share of the puzzles.

    Args:
        panels: The `context` and the `candidates`, uint8 `(puzzles, panels, side, side)`, with or
            without a last axis of colours.
        keys: An int32 for each puzzle.
        share: How likely each puzzle is to be disturbed.

    Returns:
        The panels, and `(puzzles, 4)`: the shift down and right in pixels, and the logarithms of
        the scale and of the contrast. An `Aligner` learns to estimate those.
    """
    chosen = hashing.uniform(keys, 0) < share

    def value(stream: int, change: tuple[float, ...], usual: float, draw: int = 1) -> Tensor:
        chance, least, most = change
        own_keys = hashing.derive(keys, stream)
        happens = ops.logical_and(chosen, hashing.uniform(own_keys, 0) < chance)
        return ops.where(happens, least + (most - least) * hashing.uniform(own_keys, draw), usual)

    scale, spread = value(1, _SCALE, 1.0), value(2, _SPREAD, 1.0)
    paper, black = value(3, _PAPER, 255.0), value(4, _BLACK, 0.0)
    # A picture that is only moved was cut in another place, so it moves by whole pixels.
    shifts = [value(5, _SHIFT, 0.0, draw) for draw in (1, 2)]
    shifts = [ops.where(scale == 1, ops.round(shift), shift) for shift in shifts]

    side = panels["context"].shape[2]
    shifts = [shift * (side / PANEL_SIDE) for shift in shifts]
    down, across = (_resampling(side, shift, scale, spread) for shift in shifts)
    paper_grey, ink_depth = paper[:, None, None, None], (paper - black)[:, None, None, None]

    def changed(pixels: Tensor) -> Tensor:
        if len(pixels.shape) == 5:  # each colour is changed as a panel of its own
            _, count, *_, colours = pixels.shape
            planes = ops.reshape(ops.moveaxis(pixels, -1, 2), (-1, count * colours, side, side))
            planes = ops.reshape(changed(planes), (-1, count, colours, side, side))
            return ops.moveaxis(planes, 2, -1)
        ink = 255 - ops.cast(pixels, "float32")
        # What comes in at the edge is the panel's own paper, which may be dark.
        rim = ops.concatenate([ink[:, :, 2, ::4], ink[:, :, -3, ::4]], axis=-1)
        ground = ops.top_k(rim, rim.shape[-1] // 2 + 1)[0][:, :, -1:, None]
        ink = on_both_axes(ink - ground, down, across) + ground
        return ops.cast(ops.clip(ops.round(paper_grey - ink * (ink_depth / 255)), 0, 255), "uint8")

    poses = ops.stack([*shifts, ops.log(scale), ops.log(1 - black / paper)], axis=1)
    return {name: changed(pixels) for name, pixels in panels.items()}, poses


def _resampling(side: int, shift: Tensor, scale: Tensor, spread: Tensor) -> Tensor:
    """Returns `(puzzles, to, from)`. What comes from beyond the edge has no ink."""
    shift, scale, spread = (x[:, None, None] for x in (shift, scale, spread))
    # The places of the pixels' middles, from the panel's middle, and one more on either side.
    places = np.arange(-1, side + 1, dtype=np.float32) + 0.5 - side / 2
    sources = (ops.convert_to_tensor(places[1:-1, None]) - shift) / scale
    weights = ops.relu(1 - ops.abs(sources - places) / spread)
    return (weights / ops.maximum(ops.sum(weights, axis=2, keepdims=True), 1e-6))[..., 1:-1]
