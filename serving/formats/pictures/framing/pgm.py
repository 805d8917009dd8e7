"""PGM draws shapes on a 3 x 3 lattice, and six kinds of line."""

from functools import cache
from itertools import product

import cv2
import numpy as np

from serving.formats.pictures.framing.framing import HALF, Framing
from serving.formats.puzzle import PANEL_SIDE

#: Marks further than this from any place cost no more, so that a few strays do not matter.
_FAR = 4
_MOST_MISFIT = 1.1
_MAP_SIDE = 440


def pgm_framing(panels: np.ndarray) -> Framing | None:
    """Returns the framing of uint8 `(panels, 160, 160)`, if their marks fit those places."""
    spines = [_spine(panel) for panel in panels]
    if sum(len(spine) > 0 for spine in spines) < len(panels) / 3:
        return None
    best = _fit_spines(spines, np.ones(1), np.zeros(1))
    if best.misfit < 0.88:
        return best
    rough = _fit_spines(spines, np.exp(np.arange(-4, 28) * 0.02), np.arange(-8.0, 9, 2))
    if rough.misfit > 2 * _MOST_MISFIT:
        return None
    zooms = rough.zoom * np.exp(np.arange(-4, 5) * 0.005)
    fine = _fit_spines(spines, zooms, np.arange(-9.0, 10))
    if fine.misfit > best.misfit - 0.25:
        fine = best
    return fine._replace(has_rival=rough.has_rival) if fine.misfit < _MOST_MISFIT else None


def could_be_pgm(panels: np.ndarray) -> bool:
    """Whether reframed panels are free of hairlines, and of lines that stop halfway across."""
    y, x = abs(np.indices(panels.shape[1:]) + 0.5 - HALF)
    # Beyond the shapes there are only lines, and each looks the same upside down.
    is_rim = (np.maximum(x, y) > 62) & (np.maximum(x, y) < 72)
    block, reach = np.ones((3, 3), np.uint8), np.ones((9, 9), np.uint8)
    dark, ink = panels < 180, (panels < 245).view(np.uint8)
    near_ink = np.array([cv2.dilate(panel, reach) for panel in ink]) > 0
    near_thick = np.array([cv2.dilate(cv2.erode(panel, block), reach) for panel in ink]) > 0
    unmatched = np.count_nonzero(dark & is_rim & ~near_ink[:, ::-1, ::-1])
    hairlines = np.count_nonzero(dark & ~near_thick)
    is_symmetric = unmatched < 100 + 0.25 * np.count_nonzero(dark & is_rim)
    return bool(is_symmetric and hairlines <= 0.15 * np.count_nonzero(dark))


def _spine(panel: np.ndarray) -> np.ndarray:
    """Returns `(points, 3)` along the middles of the marks: x, y and half the mark's thickness."""
    ink = (cv2.medianBlur(panel, 3) < 240).view(np.uint8)  # The palest shape is 232.
    depth = cv2.distanceTransform(ink, cv2.DIST_L2, 3)
    deepest = (depth >= cv2.dilate(depth, np.ones((7, 7), np.uint8))) & (depth > 1.5)
    ys, xs = np.divmod(np.flatnonzero(deepest), PANEL_SIDE)
    depths = depth[ys, xs].clip(max=HALF)  # With no paper at all, they are infinite.

    def inked(across: float, down: float) -> np.ndarray:
        at = np.rint([ys + down * depths, xs + across * depths]).astype(int)
        return ink[tuple(at.clip(0, PANEL_SIDE - 1))] > 0

    # A triangle is placed by the middle of its height, which is above its deepest point.
    has_base = (depths > 2.8) & inked(-1.25, 0.7) & inked(1.25, 0.7)
    is_triangle = has_base & ~(inked(-1.2, -0.7) & inked(1.2, -0.7))
    middles = np.where(is_triangle, ys - 0.55 * depths, ys)
    points = np.stack([xs + 0.5 - HALF, middles + 0.5 - HALF, depths], axis=1)
    thick = points[:, 2] > 4
    parts = (points[thick], points[~thick])
    return np.concatenate([part[:: 1 + len(part) // 16] for part in parts])


@cache
def _distances() -> np.ndarray:
    """Returns how far each place round a panel is from a line or a slot, up to `_FAR`."""
    y, x = abs(np.mgrid[:_MAP_SIDE, :_MAP_SIDE] - _MAP_SIDE / 2) / 2  # Two steps to a pixel.
    slots = np.hypot(np.minimum(x, abs(x - 40)), np.minimum(y, abs(y - 40)))
    diagonals, diamond = abs(x - y) / np.sqrt(2), abs(x + y - HALF) / np.sqrt(2)
    lines = np.min([x, y, diagonals, diamond, abs(np.hypot(x, y) - 32)], axis=0)
    lines[np.maximum(x, y) > HALF + 1] = _FAR
    # A thick mark is a shape, or where lines cross: on a slot, on the circle or at the edge.
    crossings = (abs(np.hypot(x, y) - 32) < 3) | (np.maximum(x, y) > HALF - 8)
    thick = np.minimum(slots, np.where(crossings, lines + 1, _FAR))
    return np.minimum([lines, thick], _FAR).astype(np.float32)


def _fit_spines(spines: list[np.ndarray], zooms: np.ndarray, steps: np.ndarray) -> Framing:
    """Tries every zoom and, for each panel, every shift made of two `steps`."""
    shifts = np.array(list(product(steps, steps)))
    points = np.concatenate(spines)
    inked = [index for index, spine in enumerate(spines) if len(spine)]
    counts = np.array([len(spines[index]) for index in inked])
    moves = np.rint(2 * shifts).astype(int) @ (1, _MAP_SIDE)
    fits = []
    for zoom in zooms:
        thick = (points[:, 2] * zoom > 4.5).astype(int)
        x, y = np.rint(2 * (zoom * points[:, :2].T).clip(-95, 95) + _MAP_SIDE / 2).astype(int)
        places = np.ravel_multi_index((thick, y, x), _distances().shape)
        distances = _distances().take(places[:, None] - moves)  # (point, shift)
        misfits = np.add.reduceat(distances, counts.cumsum() - counts) / counts[:, None]
        # A panel that fits several shifts takes the one nearest to those of the others.
        common = shifts[misfits.mean(axis=0).argmin()]
        costs = misfits + 0.06 * np.linalg.norm(shifts - common, axis=1)
        chosen = np.tile(common, (len(spines), 1))
        chosen[inked] = shifts[costs.argmin(axis=1)]
        misfit = np.take_along_axis(misfits, costs.argmin(axis=1)[:, None], 1).mean()
        too_thick = np.mean(points[:, 2] * zoom > 21) > 0.05
        framing = Framing(zoom, chosen / zoom, np.inf if too_thick else misfit)
        fits.append((costs.min(axis=1).mean() + 0.3 * abs(np.log(zoom)), framing))
    least, best = min(fits, key=lambda fit: fit[0])
    others = (cost for cost, other in fits if abs(np.log(other.zoom / best.zoom)) > 0.1)
    return best._replace(has_rival=min(others, default=np.inf) < least + 0.1)
