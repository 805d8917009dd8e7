"""The comparators paper's analyses, for any model with a `LowDimComparator` in it."""

from keras_relational.analysis.extrapolation import LearningCurve, learning_curve, truncate
from keras_relational.analysis.plots import (
    plot_correlation,
    plot_feature,
    plot_hausdorff,
    plot_landscape,
    plot_learning_curves,
    plot_projections,
)
from keras_relational.analysis.projections import (
    Landscape,
    Projections,
    correlation,
    hausdorff_distance,
    landscape,
    project,
)

__all__ = [
    "Landscape",
    "LearningCurve",
    "Projections",
    "correlation",
    "hausdorff_distance",
    "landscape",
    "learning_curve",
    "plot_correlation",
    "plot_feature",
    "plot_hausdorff",
    "plot_landscape",
    "plot_learning_curves",
    "plot_projections",
    "project",
    "truncate",
]
