"""What copying does to a puzzle: rescaling, blur, JPEG, shifts and bits of frame.

`device_wear` does the same inside the step, which on a CPU without XLA takes five times as long.
"""

import io
from typing import Any

import numpy as np
from PIL import Image

_FILTERS = (Image.Resampling.NEAREST, *[Image.Resampling.BILINEAR] * 2, Image.Resampling.BICUBIC)
#: How likely a worn puzzle is to be rescaled, to be saved as a JPEG and to show bits of frame.
RESCALED, COMPRESSED, FRAMED = 0.65, 0.7, 0.3
#: The lowest JPEG quality, and one more than the highest.
QUALITIES = (40, 96)
#: The farthest that a puzzle's panels move, in pixels, is one of these.
REACHES = (0, 1, 1, 2)


def scale_at(chance: Any) -> Any:
    """Turns a uniform random number into the factor by which a puzzle shrinks."""
    return 1 - (1 - 0.33) * chance**1.3


def worn(panels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Returns a damaged copy of uint8 `(panels, side, side[, 3])`. All get the same kinds."""
    count, side, _, *colours = panels.shape
    # One tall picture costs Pillow far less than many small ones.
    strip = Image.fromarray(panels.reshape(-1, side, *colours))
    whole = strip.size
    if rng.random() < RESCALED:
        scale = scale_at(rng.random())
        small = (round(whole[0] * scale), round(whole[1] * scale))
        strip = strip.resize(small, _FILTERS[rng.integers(len(_FILTERS))])
    if rng.random() < COMPRESSED:
        file = io.BytesIO()
        strip.save(file, "JPEG", quality=int(rng.integers(*QUALITIES)))
        strip = Image.open(file)
    pixels = np.asarray(strip.resize(whole, Image.Resampling.BILINEAR)).reshape(panels.shape)
    reach, margin = rng.choice(REACHES), max(REACHES)
    offsets = margin + rng.integers(-reach, reach + 1, (count, 2))
    widths = ((0, 0), (margin, margin), (margin, margin), (0, 0))[: panels.ndim]
    padded = np.pad(pixels, widths, constant_values=255)
    moved = np.stack(
        [x[i : i + side, j : j + side] for x, (i, j) in zip(padded, offsets, strict=True)]
    )
    if rng.random() < FRAMED:
        for edge in (moved[:, 0], moved[:, -1], moved[:, :, 0], moved[:, :, -1]):
            # Half the edges stay as they are.
            greys = rng.integers(512, size=count).clip(max=255).astype(np.uint8)
            np.minimum(edge, greys.reshape(count, *[1] * (edge.ndim - 1)), out=edge)
    return moved
