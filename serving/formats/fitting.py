"""Brings panels to the size and the colours that a model takes, in training and serving alike."""

import numpy as np
from PIL import Image


def is_coloured(panels: np.ndarray) -> bool:
    """Tells whether the last axis holds RGB or RGBA. No panel is as narrow as 4 pixels."""
    return panels.ndim >= 4 and panels.shape[-1] in (3, 4)


def to_rgb(panels: np.ndarray) -> np.ndarray:
    """Returns uint8 `(..., height, width, 3)`. What is transparent becomes white."""
    if not is_coloured(panels):
        return np.repeat(panels[..., None], 3, axis=-1)
    if panels.shape[-1] == 3:
        return panels
    opacity = panels[..., 3:] / np.float32(255)
    return np.rint(panels[..., :3] * opacity + 255 * (1 - opacity)).astype(np.uint8)


def to_grey(panels: np.ndarray) -> np.ndarray:
    """Returns uint8 `(..., height, width)`, by the brightness of each colour."""
    if not is_coloured(panels):
        return panels
    strip = to_rgb(panels).reshape(-1, panels.shape[-2], 3)
    return np.array(Image.fromarray(strip).convert("L")).reshape(panels.shape[:-1])


def fit_panels(panels: np.ndarray, side: int, colour: bool = False) -> np.ndarray:
    """Returns uint8 `(count, side, side)`, with a last axis of RGB if `colour`.

    Args:
        panels: uint8 `(count, height, width)`, with or without a last axis of colours. Oblong
            panels keep their proportions: they are centred on a square of their paper's colour.
        side: The pixels along each side of the result.
        colour: Whether the model takes colours.
    """
    panels = _squared(to_rgb(panels) if colour else to_grey(panels))
    if panels.shape[1] == side:
        return panels
    if panels.shape[1] % side == 0:  # the same averages as below, several times as fast
        strip = Image.fromarray(panels.reshape(-1, *panels.shape[2:]))
        return np.array(strip.reduce(panels.shape[1] // side)).reshape(
            -1, side, side, *panels.shape[3:]
        )
    # Averaging whole areas keeps thin lines when shrinking.
    method = Image.Resampling.BOX if panels.shape[1] > side else Image.Resampling.BILINEAR
    return np.array([Image.fromarray(panel).resize((side, side), method) for panel in panels])


def _squared(panels: np.ndarray) -> np.ndarray:
    count, height, width, *colours = panels.shape
    if height == width:
        return panels
    rim = np.concatenate([panels[:, 0], panels[:, -1], panels[:, :, 0], panels[:, :, -1]], axis=1)
    side = max(height, width)
    squares = np.empty((count, side, side, *colours), np.uint8)
    squares[:] = np.median(rim, axis=(0, 1))
    top, left = (side - height) // 2, (side - width) // 2
    squares[:, top : top + height, left : left + width] = panels
    return squares
