"""Runs the small network that marks a picture's cells. `training.detector` trains it."""

import statistics
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from serving.common.versions import require_known_version
from serving.runtimes import onnx_session

FILE, FORMAT_VERSION = Path(__file__).with_name("detector.onnx"), 1
#: For every square of `STRIDE` pixels the network tells whether it is amid a cell, and that cell's
#: role (3), kind of lines (4), offset (2), size (2) and the offset's likely error.
STRIDE, CHANNELS = 8, 13
CONTEXT, GAP, CANDIDATE = range(3)
BARE, FRAME, DIVIDER, OUTLINE = range(4)
_MOST_CELLS = 90


class Seen(NamedTuple):
    """What the network saw. Each attribute has a row for every cell.

    Attributes:
        middles: As x and y.
        sizes: Widths and heights.
        beliefs: The probability that it is a cell at all.
        roles: The probabilities of `CONTEXT`, `GAP` and `CANDIDATE`.
        kinds: Those of `BARE`, `FRAME`, `DIVIDER` and `OUTLINE`.
        errors: How far the middle is likely to be off, as a share of the size.
    """

    middles: np.ndarray
    sizes: np.ndarray
    beliefs: np.ndarray
    roles: np.ndarray
    kinds: np.ndarray
    errors: np.ndarray

    @property
    def side(self) -> float:
        return statistics.median(self.sizes.min(axis=1).tolist())

    @property
    def kind(self) -> int:
        return int(self.kinds.sum(axis=0).argmax())

    def take(self, chosen: Any) -> "Seen":
        return Seen(*(x[chosen] for x in self))


def joined(halves: list[Seen]) -> Seen:
    return Seen(*map(np.concatenate, zip(*halves, strict=True)))


def features(grey: np.ndarray) -> np.ndarray:
    """Returns the greys, and their detail so amplified that faint lines count like dark ones."""
    pixels = grey.astype(np.float32)
    detail = cv2.blur(pixels, (5, 5)) - pixels
    return cv2.merge([1.5 - pixels / 128, 2 * detail / (abs(detail) + 10)])


@cache
def _session() -> Any:
    # A run takes milliseconds, and servers read several pictures at once.
    session = onnx_session(FILE, threads=1)
    require_known_version(FILE, session.get_modelmeta().version, FORMAT_VERSION)
    return session


def detect(grey: np.ndarray, least_belief: float) -> Seen:
    """Finds cells of about 16 to 70 pixels. The places amid a cell vote on where it lies."""
    below, right = (8 + -(length + 16) % 32 for length in grey.shape)
    paper = float(np.percentile(grey[::4, ::4], 90))
    padded = cv2.copyMakeBorder(grey, 8, below, 8, right, cv2.BORDER_CONSTANT, value=paper)
    (maps,) = _session().run(None, {"features": features(padded)[None]})[0]
    places = np.argwhere(maps[..., 0] > -1.5)
    logits, roles, kinds, shifts, scales, spreads = np.split(
        maps[*places.T].astype(float), [1, 4, 8, 10, 12], axis=1
    )
    beliefs, errors = 1 / (1 + np.exp(-logits[:, 0])), 0.008 + 0.1 * np.exp(spreads[:, 0])
    middles, sizes = (places[:, ::-1] + 0.5) * STRIDE - 8 + 16 * shifts, 32 * np.exp(scales)
    shares = (np.exp(x) / np.exp(x).sum(axis=1, keepdims=True) for x in (roles, kinds))
    votes = np.column_stack([middles, sizes, beliefs, *shares, errors])
    left, cells = beliefs.copy(), np.empty((0, votes.shape[1]))
    while left.max(initial=0) > least_belief and len(cells) < _MOST_CELLS:
        first = left.argmax()
        distances = (abs(middles - middles[first]) / sizes[first]).max(axis=1)
        weights = (distances < 0.25) * left / errors**2
        cell = weights @ votes / weights.sum()
        cell[4], left[distances < 0.6] = left[first], 0
        cells = np.vstack([cells, cell])
    middles, sizes, beliefs, roles, kinds, errors = np.split(cells, [2, 4, 5, 8, 12], axis=1)
    return Seen(middles, sizes, beliefs[:, 0], roles, kinds, errors[:, 0])
