"""What either family's fit returns."""

from typing import NamedTuple

import numpy as np

from serving.formats.puzzle import PANEL_SIDE

HALF = PANEL_SIDE / 2
#: A cut is left alone if its panels are this near their places, on average and at worst. Small
#: shapes do not tell their place any better.
_NEAR_ON_AVERAGE, _NEAR_AT_WORST = 0.9, 1.9


class Framing(NamedTuple):
    """Where the true panels lie within those that were cut.

    Attributes:
        zoom: How many times larger the marks should be.
        shifts: `(panels, 2)`, each true panel's middle.
        misfit: How far the marks then are from their places on average, in pixels.
        has_rival: Whether quite another zoom fits nearly as well.
    """

    zoom: float
    shifts: np.ndarray
    misfit: float
    has_rival: bool = False

    def changes_little(self) -> bool:
        distances = abs(self.shifts).max(axis=1)
        at_worst = max(distances.max(), 1.4 * HALF * abs(self.zoom - 1))
        return distances.mean() < _NEAR_ON_AVERAGE and at_worst < _NEAR_AT_WORST
