"""Draws each shape and line once with Matplotlib, as real PGM's pictures were drawn.

The result is committed as `training/data/pgm/atlas.npz`, so that puzzles do not change with
Matplotlib's version. `python -m benchmarks.pgm_atlas` writes it again.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Polygon

from training.data.pgm.drawing import ATLAS_PATH, CELL, LINE_GREYS, MARGIN, SHAPE_GREYS
from training.data.pgm.scene import ABSENT, LINE_TYPES, SLOTS

_MARKERS = "o^sph8*"
_LINE_WIDTH = 3.5
_SEGMENTS = {
    "diagonal_down": ((0, 1), (1, 0)),
    "diagonal_up": ((0, 1), (0, 1)),
    "horizontal": ((0, 1), (0.5, 0.5)),
    "vertical": ((0.5, 0.5), (0, 1)),
}


def draw_panel(shapes: Iterable[Sequence[int]], lines: Iterable[int]) -> np.ndarray:
    """Draws one panel of a scene directly: slowly, and without the corner dot."""
    axes = _canvas(255)
    for kind, color in zip(LINE_TYPES, lines, strict=True):
        if color != ABSENT:
            _add_line(axes, kind, LINE_GREYS[color])
    for slot, (shape, size, color) in enumerate(shapes):
        if shape != ABSENT:
            _add_shape(axes, slot, shape, size, SHAPE_GREYS[color])
    return _pixels(axes)


def build_atlas() -> dict[str, np.ndarray]:
    """Returns the uint8 layers from which `drawing.draw` composes panels.

    `line_cover` `(6, 160, 160)` is each line's opacity. `shape_cover` `(7, 11, 40, 40)` is
    each shape's opacity, and `shape_fill` the part of it that takes the shape's colour. The
    eleventh size serves the reading in which the unobserved one is the largest.
    """

    def line(kind: str) -> np.ndarray:
        axes = _canvas(0)
        _add_line(axes, kind, 255)
        return _pixels(axes)

    def shape(kind: int, size: int, background: int, fill: int) -> np.ndarray:
        axes = _canvas(background)
        _add_shape(axes, SLOTS // 2, kind, size, fill)
        middle = slice(MARGIN + CELL, MARGIN + 2 * CELL)
        return _pixels(axes)[middle, middle]

    kinds, sizes = range(len(_MARKERS)), range(11)
    return {
        "line_cover": np.array([line(kind) for kind in LINE_TYPES]),
        "shape_cover": 255 - np.array([[shape(k, s, 255, 0) for s in sizes] for k in kinds]),
        "shape_fill": np.array([[shape(k, s, 0, 255) for s in sizes] for k in kinds]),
    }


def _grey(level: int) -> tuple[float, float, float]:
    return (level / 255,) * 3


def _canvas(background: int) -> Axes:
    figure = Figure(figsize=(2, 2), dpi=80, facecolor=_grey(background))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, 1), ylim=(0, 1))
    axes.set_axis_off()
    return axes


def _pixels(axes: Axes) -> np.ndarray:
    assert isinstance(axes.figure, Figure)
    canvas = FigureCanvasAgg(axes.figure)
    canvas.draw()
    return np.array(canvas.buffer_rgba())[..., 0]


def _add_line(axes: Axes, kind: str, level: int) -> None:
    color = _grey(level)
    if kind in _SEGMENTS:
        axes.plot(*_SEGMENTS[kind], color=color, linewidth=_LINE_WIDTH, zorder=1)
        return
    corners = [(0.5, 0), (1, 0.5), (0.5, 1), (0, 0.5)]
    outline = Circle((0.5, 0.5), 0.2) if kind == "circle" else Polygon(corners)
    outline.set(fill=False, edgecolor=color, linewidth=_LINE_WIDTH, zorder=1)
    axes.add_patch(outline)


def _add_shape(axes: Axes, slot: int, kind: int, size: int, level: int) -> None:
    row, column = divmod(slot, 3)
    axes.scatter(
        (column + 1) / 4,
        (3 - row) / 4,
        s=200 + 95 * int(size),
        marker=_MARKERS[kind],
        color=_grey(level),
        edgecolors="black",
        linewidths=1,
        zorder=2,
    )


if __name__ == "__main__":
    np.savez_compressed(ATLAS_PATH, allow_pickle=False, **build_atlas())
