"""Makes one drawing of a puzzle into many, inside the compiled step, for `--set variety`.

Every change keeps the answer right, whatever the rules are: all panels are mirrored, turned,
scaled and inked alike, and each moves only a little on its own.
"""

import math

import numpy as np
from keras import ops

from training.common import hashing
from training.data.lookups import Tensor


def varied(panels: Tensor, keys: Tensor, share: float) -> Tensor:
    """Changes a share of the puzzles. A batch is in random order, so those are its first.

    Args:
        panels: uint8 `(puzzles, panels, side, side)`, with or without a last axis of colours.
        keys: An int32 for each puzzle.
        share: Of the puzzles, from 0 to 1.
    """
    count = math.ceil(share * panels.shape[0])
    return ops.concatenate([_changed(panels[:count], keys[:count]), panels[count:]])


def _changed(panels: Tensor, keys: Tensor) -> Tensor:
    _, count, side, *_ = panels.shape

    def sometimes(stream: int, chance: float, low: float, high: float, otherwise: float) -> Tensor:
        """Returns a value for each puzzle, shaped to broadcast over `pixels`."""
        value = low + (high - low) * hashing.uniform(hashing.derive(keys, stream), 0)
        value = ops.where(hashing.uniform(keys, stream) < chance, value, otherwise)
        return ops.reshape(value, (-1, 1, 1, 1, 1))

    pixels = ops.reshape(ops.cast(panels, "float32"), (ops.shape(panels)[0], count, side, side, -1))
    paper = ops.max(pixels[:, :3], axis=(1, 2, 3), keepdims=True)
    ink = ops.relu(paper - pixels) / 255
    is_transposed = sometimes(0, 0.5, 1, 1, 0) > 0
    ink = ops.where(is_transposed, ops.transpose(ink, (0, 1, 3, 2, 4)), ink)

    panel_keys = hashing.derive(hashing.derive(keys, 1)[:, None], ops.arange(count, dtype="int32"))

    def wobble(stream: int) -> Tensor:
        """Returns a number from -1 to 1 for each panel."""
        return ops.reshape(2 * hashing.uniform(panel_keys, stream) - 1, (-1, count, 1, 1, 1))

    scale = sometimes(2, 0.3, 0.75, 1.08, 1) * (1 + sometimes(3, 0.15, 0, 0.025, 0) * wobble(0))
    blur, reach = sometimes(4, 0.2, 1, 1.8, 1), sometimes(5, 0.3, 0, side / 60, 0)
    for axis, product in ((1, "bpij,bpjkc->bpikc"), (2, "bpij,bpkjc->bpkic")):
        shift = sometimes(5 + axis, 0.3, -side / 25, side / 25, 0) + reach * wobble(axis)
        mirror = sometimes(7 + axis, 0.5, -1, -1, 1)
        ink = ops.einsum(product, _resampling(side, mirror * scale, shift, blur), ink)

    # A power below 1 thickens thin lines and darkens greys, as a copier does.
    ink = ops.power(ink, sometimes(10, 0.3, 0.65, 1.4, 1)) * sometimes(11, 0.15, 0.45, 1, 1)
    # One fixed grain, different for each panel, serves as well as new noise and costs far less.
    grain = np.random.default_rng(0).random((count, side, side, 1), "float32") - 0.5
    changed = paper - 255 * ink + sometimes(12, 0.15, 0, 24, 0) * ops.convert_to_tensor(grain)
    return ops.reshape(ops.cast(ops.clip(ops.round(changed), 0, 255), "uint8"), ops.shape(panels))


def _resampling(side: int, scale: Tensor, shift: Tensor, blur: Tensor) -> Tensor:
    """Returns `(puzzles, panels, to, from)`, the share of each old pixel in each new one."""
    places = ops.convert_to_tensor(np.arange(side, dtype="float32") - (side - 1) / 2)
    sources = (places[:, None] - shift[..., 0]) / scale[..., 0]
    reach = ops.maximum(blur, 1 / ops.abs(scale))[..., 0]
    weights = ops.relu(1 - ops.abs(sources - places) / reach)
    # Beyond the old panel's edge there is only paper, so there the shares add up to less than 1.
    return weights / ops.maximum(ops.sum(weights, axis=-1, keepdims=True), 1.0)
