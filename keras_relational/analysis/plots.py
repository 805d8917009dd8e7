"""A plot for each analysis. Each returns its figure, and those of one panel take `axes`."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from keras_relational.analysis.extrapolation import LearningCurve
from keras_relational.analysis.projections import (
    Landscape,
    Layer,
    Projections,
    correlation,
    plane_of,
    points_of,
)
from keras_relational.layers import checks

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


def plot_feature(
    model: keras.Layer,
    objects: Any,
    feature: Any,
    name: str = "feature",
    layer: Layer = None,
    most: int = 16,
) -> Figure:
    """Shows what each projection has learned: its values against a feature of the objects.

    There is one panel for each projected coordinate, the most strongly correlated first.

    Args:
        model: A built `LowDimComparator`, or a layer or model that holds one.
        objects: `(objects, features)`, as the comparator is given them. If an encoder comes
            before it, give the `a` of what `project` returns.
        feature: `(objects,)`, any quantity that you know of each object.
        name: What the horizontal axis calls it.
        layer: The comparator or its name, if the model has several.
        most: The most panels to draw.
    """
    points = points_of(model, objects, layer)  # (objects, projections, dim)
    correlations = correlation(points, feature)
    ranking = np.argsort(-np.nan_to_num(np.abs(correlations)), axis=None, kind="stable")
    ranking = ranking[: checks.positive_int("most", most)]
    # Tables are often sorted, so the points that are drawn are spread over all the rows.
    drawn = np.linspace(0, len(points) - 1, min(len(points), _MOST)).astype(int)
    columns = min(len(ranking), 4)
    rows = math.ceil(len(ranking) / columns)
    figure = Figure(figsize=(0.8 + 2.5 * columns, 0.6 + 2.1 * rows), layout="constrained")
    for panel, place in enumerate(ranking, start=1):
        projection, coordinate = divmod(int(place), points.shape[2])
        title = f"projection {projection}"
        if points.shape[2] > 1:
            title += f", axis {coordinate}"
        axes = figure.add_subplot(rows, columns, panel)
        values = points[drawn, projection, coordinate]
        axes.plot(np.asarray(feature)[drawn], values, ".", ms=4, alpha=0.4)
        axes.set_title(f"{title}: r = {correlations[projection, coordinate]:.2f}", fontsize=10)
    figure.supxlabel(_plain(name))
    figure.supylabel("projected value")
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
