"""Measures of a window that do not change when the shape at its centre turns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from keras import ops

from keras_relational.layers.base import Tensor, constant


def ink_and_silhouette(ink: Tensor, solid_gain: float) -> list[Tensor]:
    """The silhouette is the ink times `solid_gain`, up to 1, and so hardly depends on the grey."""
    return [ink, ops.minimum(ink * solid_gain, 1)]


@dataclass(frozen=True)
class Rings:
    """The mean ink along rings around a window's centre, and the strength of each harmonic.

    They tell a shape's corners, its radius and whether it is centred. From raw pixels, answers
    alone teach that slowly.

    Attributes:
        side: The samples along each side of a window.
        mean_radii: The radii of the thin rings whose mean ink is taken, in samples.
        wave_radii: The radii of the rings whose harmonics are taken.
        wave_width: How far those rings reach to either side.
        harmonics: How many times each wave goes around a ring.
    """

    side: int = 20
    mean_radii: Sequence[float] = tuple((np.arange(12) + 0.7).tolist())
    wave_radii: Sequence[float] = (2.5, 4.0, 5.5, 7.0, 8.5, 10.0)
    wave_width: float = 1.5
    harmonics: Sequence[int] = (1, 2, 3, 4, 5, 6, 8)

    @property
    def count(self) -> int:
        return len(self.mean_radii) + len(self.harmonics) * len(self.wave_radii)

    def measure(self, windows: Tensor) -> Tensor:
        """Maps `(windows, side * side)` to `(windows, count)`."""
        measured = ops.matmul(windows, constant(self._filters(), like=windows))
        means, real, imaginary = ops.split(measured, [len(self.mean_radii), self.count], axis=-1)
        # The second root keeps a faint outline's harmonics near those of a filled shape.
        strength = ops.sqrt(ops.sqrt(real * real + imaginary * imaginary + 1e-6))
        return ops.concatenate([means, strength], axis=-1)

    def measure_each(self, views: Sequence[Tensor]) -> Tensor:
        """Measures several views of the same windows: `(windows, views * count)`."""
        return ops.concatenate([self.measure(view) for view in views], axis=-1)

    def _filters(self) -> np.ndarray:
        """Returns a column for each mean, then the waves' real and their imaginary parts."""
        y, x = (np.mgrid[: self.side, : self.side] + 0.5 - self.side / 2).reshape(2, -1)

        def ring(radius: float, width: float) -> np.ndarray:
            weights = (1 - np.abs(np.hypot(y, x) - radius) / width).clip(0)
            return weights / weights.sum()

        means = [ring(radius, 1) for radius in self.mean_radii]
        waves = [
            ring(radius, self.wave_width) * np.exp(1j * harmonic * np.arctan2(y, x))
            for harmonic in self.harmonics
            for radius in self.wave_radii
        ]
        return np.vstack([means, np.real(waves), np.imag(waves)]).T
