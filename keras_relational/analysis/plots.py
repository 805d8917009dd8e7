"""A plot for each analysis. Each draws on `axes` if given, and returns the whole figure."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from keras_relational.analysis.extrapolation import LearningCurve
from keras_relational.analysis.measures import correlation
from keras_relational.analysis.projections import Landscape, Projections, plane_of

_MARKERS = "o^sDv"
#: More points of one sample only hide each other.
_MOST = 600


def plot_projections(
    samples: Mapping[str, tuple[np.ndarray, Any]], projection: int = 0, axes: Axes | None = None
) -> Figure:
    """Scatters projected objects, coloured by an attribute (Figure 4a).

    A single dimension is drawn against the attribute, and more than two in the plane in which
    the first sample varies most.

    Args:
        samples: For each name, points `(objects, num_projections, dim)` and their attribute.
        projection: Which projection to show.
        axes: Where to draw.
    """
    figure, axes = _canvas(axes)
    every = np.concatenate([np.asarray(attribute) for _, attribute in samples.values()])
    basis = plane_of(next(iter(samples.values()))[0][:, projection])
    style: dict[str, Any] = {"norm": Normalize(every.min(), every.max()), "s": 12, "linewidths": 0}
    for index, (name, (points, attribute)) in enumerate(samples.items()):
        shown, values = points[:_MOST, projection] @ basis, np.asarray(attribute)[:_MOST]
        x, y = shown.T if shown.shape[1] == 2 else (values, shown[:, 0])
        dots = axes.scatter(x, y, c=values, marker=_marker(index), label=_plain(name), **style)
    labels = ("attribute", "projection") if basis.shape[1] == 1 else ("first axis", "second axis")
    axes.set(xlabel=labels[0], ylabel=labels[1])
    figure.colorbar(dots, ax=axes, label="attribute")
    for handle in axes.legend(frameon=False, markerscale=1.5).legend_handles:
        handle.set(array=None, facecolor="grey")  # type: ignore[union-attr]
    return figure


def plot_landscape(
    landscape: Landscape,
    samples: Mapping[str, Projections] | None = None,
    axes: Axes | None = None,
) -> Figure:
    """Draws a comparator's output, and where the samples' differences fall (Figure 4b)."""
    figure, axes = _canvas(axes)
    flat = len(landscape.axes) == 1
    if flat:
        axes.plot(landscape.axes[0], landscape.values, color="black")
        axes.set(xlabel="p(a) - p(b)", ylabel="output")
    else:
        filled = axes.contourf(*landscape.axes, landscape.values, levels=16, cmap="Greys")
        figure.colorbar(filled, ax=axes, label="output")
        axes.set(xlabel="p(a) - p(b), first axis", ylabel="second axis")
    for index, (name, sample) in enumerate((samples or {}).items()):
        x, *y = (sample.differences[: _MOST // 4, landscape.projection] @ landscape.basis).T
        # Along a single axis, each sample gets a row of its own at the foot.
        heights = np.full_like(x, 0.04 + 0.05 * index) if flat else y[0]
        space = axes.get_xaxis_transform() if flat else axes.transData
        axes.plot(x, heights, _marker(index), ms=3.5, label=_plain(name), transform=space)
    if samples:
        axes.legend()
    return figure


def plot_correlation(
    points: np.ndarray, attribute: Any, projection: int = 0, axes: Axes | None = None
) -> Figure:
    """Draws a projection's first coordinate against the true attribute (Table 10)."""
    figure, axes = _canvas(axes)
    coordinate = points[:, projection, 0]
    label = f"r = {correlation(coordinate, attribute):.3f}"
    axes.plot(np.asarray(attribute)[:_MOST], coordinate[:_MOST], ".", alpha=0.35, label=label)
    axes.set(xlabel="attribute", ylabel="projection")
    axes.legend(frameon=False)
    return figure


def plot_hausdorff(
    distances: Mapping[str, Mapping[int, float | Sequence[float]]], axes: Axes | None = None
) -> Figure:
    """Draws named distances against the projection's dimension, with their spread (Figure 10)."""
    figure, axes = _canvas(axes)
    for index, (name, by_dimension) in enumerate(distances.items()):
        rows = [np.atleast_1d(values) for values in by_dimension.values()]
        means, spreads = [x.mean() for x in rows], [x.std(ddof=len(x) > 1) for x in rows]
        axes.errorbar(
            list(by_dimension), means, spreads, marker=_marker(index), capsize=3, label=_plain(name)
        )
    dimensions = sorted({key for by_dimension in distances.values() for key in by_dimension})
    axes.set(xscale="log", xlabel="projection dimension", ylabel="Hausdorff distance")
    axes.set_xticks(dimensions, map(str, dimensions))
    axes.minorticks_off()
    axes.legend(frameon=False)
    return figure


def plot_learning_curves(
    curves: Mapping[str, LearningCurve],
    parts: Sequence[str] = ("within", "beyond"),
    axes: Axes | None = None,
) -> Figure:
    """Draws `within`, `beyond` or `overall` against the training examples (Figure 6)."""
    styles = {"within": ":", "beyond": "-", "overall": "--"}
    if not parts or not set(parts) <= set(styles):
        raise ValueError(f"`parts` must be among {tuple(styles)}. Received: parts={parts!r}")
    figure, axes = _canvas(axes)
    for index, (name, curve) in enumerate(curves.items()):
        for part in parts:
            style, label = f"C{index % 10}{_marker(index)}{styles[part]}", f"{_plain(name)}, {part}"
            axes.plot(curve.sizes, getattr(curve, part), style, ms=4, label=label)
    axes.set(xscale="log", xlabel="training examples", ylabel="share right")
    axes.legend(frameon=False, fontsize="small")
    return figure


def _canvas(axes: Axes | None) -> tuple[Figure, Axes]:
    axes = axes or Figure(figsize=(5, 3.8), layout="constrained").subplots()
    figure: Any = axes.figure
    return figure.figure, axes


def _marker(index: int) -> str:
    return _MARKERS[index % len(_MARKERS)]


def _plain(name: str) -> str:
    """Keeps Matplotlib from reading a name as a formula, or as one to leave out."""
    return (" " if name.startswith("_") else "") + name.replace("$", r"\$")
