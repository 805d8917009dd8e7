"""What copying does to a puzzle: rescaling, blur, JPEG, shifts and bits of frame."""

import io

import numpy as np
from PIL import Image

from serving.formats.puzzle import PANEL_SIDE

_FILTERS = (Image.Resampling.NEAREST, *[Image.Resampling.BILINEAR] * 2, Image.Resampling.BICUBIC)
_SMALLEST = 0.33
#: The farthest that a panel moves, in pixels.
_REACH = 2


def worn(panels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Returns a damaged copy of uint8 `(panels, 160, 160)`. All panels get the same kinds."""
    count = len(panels)
    # One tall picture costs Pillow far less than many small ones.
    strip = Image.fromarray(panels.reshape(-1, PANEL_SIDE))
    whole = strip.size
    if rng.random() < 0.65:
        scale = 1 - (1 - _SMALLEST) * rng.random() ** 1.3
        small = (round(whole[0] * scale), round(whole[1] * scale))
        strip = strip.resize(small, _FILTERS[rng.integers(len(_FILTERS))])
    if rng.random() < 0.7:
        file = io.BytesIO()
        strip.save(file, "JPEG", quality=int(rng.integers(40, 96)))
        strip = Image.open(file)
    pixels = np.asarray(strip.resize(whole, Image.Resampling.BILINEAR)).reshape(panels.shape)
    reach = rng.choice([0, 1, 1, _REACH])
    offsets = _REACH + rng.integers(-reach, reach + 1, (count, 2))
    padded = np.pad(pixels, ((0, 0), (_REACH, _REACH), (_REACH, _REACH)), constant_values=255)
    moved = np.stack(
        [
            x[i : i + PANEL_SIDE, j : j + PANEL_SIDE]
            for x, (i, j) in zip(padded, offsets, strict=True)
        ]
    )
    if rng.random() < 0.3:
        for edge in (moved[:, 0], moved[:, -1], moved[:, :, 0], moved[:, :, -1]):
            np.minimum(
                edge, rng.integers(512, size=(count, 1)).clip(max=255).astype(np.uint8), out=edge
            )
    return moved
