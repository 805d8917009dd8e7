"""The ink round cells that have no square frames: figures, labels and outlines."""

from collections.abc import Iterator

import cv2
import numpy as np

from serving.formats.pictures.geometry import quantile
from serving.formats.pictures.picture import Picture


class Marks:
    """The connected pieces of ink round some cells. `boxes` is `(marks, start or stop, x or y)`."""

    def __init__(self, picture: Picture, middles: np.ndarray, side: float) -> None:
        self._corner = np.maximum(middles.min(axis=0) - side, 0).astype(int)
        (left, top), (right, bottom) = self._corner, (middles.max(axis=0) + side).astype(int)
        self._area, self._picture = np.s_[top:bottom, left:right], picture
        grey = picture.grey[self._area]
        paper = int(quantile(grey[::5, ::5].ravel(), 0.6))
        self._ink = cv2.subtract(np.full_like(grey, paper), grey)
        is_ink = (self._ink > 0.14 * paper).view(np.uint8)
        _, numbers, stats, _ = cv2.connectedComponentsWithStats(is_ink)
        self._numbers: np.ndarray = numbers
        self.boxes = np.stack([stats[1:, :2], stats[1:, :2] + stats[1:, 2:4]], 1) + self._corner

    def outlines(self, middles: np.ndarray, size: np.ndarray) -> np.ndarray:
        """Tells, as `(cells, marks)`, which mark goes round which cell."""
        wanted = middles[:, None] + np.array([[-0.5], [0.5]]) * size
        fits = (abs(self.boxes - wanted[:, None]) < (0.25, 0.12) * size).all(axis=(2, 3))
        areas = fits * np.ptp(self.boxes, axis=1).prod(axis=1)
        return fits & (areas == areas.max(axis=1, keepdims=True, initial=0))

    def figures(self, middles: np.ndarray, side: float) -> tuple[np.ndarray, ...]:
        """Returns each mark's nearest cell, whether it lies in that, and how far out it reaches."""
        offsets = abs(self.boxes.mean(axis=1)[:, None] - middles).max(axis=2)
        owners = offsets.argmin(axis=1)
        reaches = abs(self.boxes - middles[owners, None]).max(axis=(1, 2))
        return owners, (offsets.min(axis=1) < 0.49 * side) & (reaches < 0.7 * side), reaches

    def hulls(self, owners: np.ndarray, middles: np.ndarray) -> np.ndarray:
        """Returns the box round each cell's marks, from its middle and as in `boxes`, or NaN."""
        hulls = np.full((len(middles), 2, 2), np.nan)
        for cell in np.unique(owners[owners >= 0]):
            own = self.boxes[owners == cell] - middles[cell]
            hulls[cell] = own[:, 0].min(axis=0), own[:, 1].max(axis=0)
        return hulls

    def patches(self, owners: np.ndarray, middles: np.ndarray, reach: int) -> Iterator[np.ndarray]:
        """Yields each cell's own ink, up to `reach` pixels from its middle."""
        by_pixel = np.append(-1, owners).astype(np.int8)[self._numbers]
        ink, by_pixel = np.pad(self._ink, 2 * reach), np.pad(by_pixel, 2 * reach)
        for index, (x, y) in enumerate(np.rint(middles - self._corner).astype(int) + reach):
            part = np.s_[y : y + 2 * reach, x : x + 2 * reach]
            yield ink[part] * (by_pixel[part] == index)

    def erased(self, chosen: np.ndarray, outlines: np.ndarray) -> Picture:
        """Paints out marks, and the rims of outlines, since a figure may touch its outline."""
        mask = np.append(False, chosen & ~outlines).view(np.uint8)[self._numbers]
        for index in np.flatnonzero(outlines):
            start, stop = self.boxes[index] - self._corner
            own = self._numbers[start[1] : stop[1], start[0] : stop[0]] == index + 1
            hull = cv2.convexHull(cv2.findNonZero(own.view(np.uint8))) + start.astype(np.int32)
            cv2.polylines(mask, [hull], True, 1, 2 + len(own) // 40)
        mask = cv2.dilate(mask, np.ones((5, 5), np.uint8)).view(bool)

        def cleared(part: np.ndarray) -> np.ndarray:
            part[mask] = np.median(part[::5, ::5], axis=(0, 1))
            return part

        return self._picture.retouched(self._area, cleared)
