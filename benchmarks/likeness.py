"""Compares the panels that were read from a picture with those that were drawn."""

from typing import NamedTuple

import cv2
import numpy as np

from serving.formats import Puzzle

#: A panel with more of its ink out of place than this was cut wrongly.
MOST_MOVED = 0.2


class Likeness(NamedTuple):
    """How two sets of panels differ.

    Attributes:
        zoom: How many times larger the marks came out.
        moved: Once that zoom and one shift are undone for all panels alike, the largest share of
            a panel's ink that is missing, added or elsewhere.
    """

    zoom: float
    moved: float


def are_the_same(found: Puzzle, drawn: Puzzle, slack: float = 0) -> bool:
    """Whether all the panels came out whole, in order, and at one scale and place."""
    pairs = (found.context, drawn.context), (found.candidates, drawn.candidates)
    if any(len(one) != len(other) for one, other in pairs):
        return False
    one, other = (np.concatenate(part) for part in zip(*pairs, strict=True))
    return any(likeness(one, other, x).moved < MOST_MOVED for x in {0, slack})


def likeness(found: np.ndarray, drawn: np.ndarray, slack: float = 0) -> Likeness:
    """Takes two of uint8 `(panels, 160, 160)`. Each panel may be moved by `slack` pixels more."""
    ink, true_ink = _ink(found), _ink(drawn)
    (middle, spread), (true_middle, true_spread) = _moments(ink), _moments(true_ink)
    zoom = spread / true_spread
    back = np.column_stack([np.eye(2) / zoom, true_middle - middle / zoom])
    aligned = np.array([cv2.warpAffine(panel, back, panel.shape) for panel in ink])
    for panel, true_panel in zip(aligned, true_ink, strict=True):
        if slack and panel.any() and true_panel.any():
            shift = (_moments(true_panel[None])[0] - _moments(panel[None])[0]).clip(-slack, slack)
            panel[:] = cv2.warpAffine(panel, np.column_stack([np.eye(2), shift]), panel.shape)
    # Scans are paler and blurred, which moves nothing.
    aligned *= true_ink.sum() / aligned.sum()
    differences = np.array([cv2.GaussianBlur(x, (0, 0), 4) for x in aligned - true_ink])
    amounts = true_ink.sum(axis=(1, 2))
    moved = abs(differences).sum(axis=(1, 2)) / np.maximum(amounts, amounts.mean())
    return Likeness(zoom, float(moved.max()))


def _ink(panels: np.ndarray) -> np.ndarray:
    """Returns the darkness, without the faint ripples of a JPEG."""
    return np.where(panels < 235, 255 - panels, 0).astype(np.float32)


def _moments(ink: np.ndarray) -> tuple[np.ndarray, float]:
    """Returns the `(x, y)` middle of all the panels' ink, and how far it spreads from there."""
    moments = cv2.moments(ink.sum(axis=0))
    middle = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    return middle, float(np.sqrt((moments["mu20"] + moments["mu02"]) / moments["m00"]))
