"""Numbers that describe a comparator's projections."""

from typing import Any

import numpy as np
from scipy.spatial.distance import directed_hausdorff

from keras_relational.analysis.projections import Projections


def hausdorff_distance(train: Projections, test: Projections) -> float:
    """Returns how far the training and the test differences lie apart (Appendix H).

    Each coordinate is first standardised by its mean and deviation in `train`. The distance is
    the furthest that a point of either set is from the other set. It also grows with the
    dimension, and with sparse samples, for two samples of one distribution; that is the
    figure to compare it with.
    """
    a, b = (x.differences.reshape(len(x.a), -1).astype(np.float64) for x in (train, test))
    if a.shape[1] != b.shape[1]:
        raise ValueError(f"The projections differ in width: {a.shape[1]} and {b.shape[1]}.")
    mean, deviation = a.mean(axis=0), np.where(np.ptp(a, axis=0) > 0, a.std(axis=0), 1)
    a, b = (a - mean) / deviation, (b - mean) / deviation
    return float(max(directed_hausdorff(a, b)[0], directed_hausdorff(b, a)[0]))


def correlation(points: Any, attribute: Any) -> np.ndarray:
    """Returns each projected coordinate's Pearson correlation with an attribute (Table 10).

    Args:
        points: `(objects, ...)`, such as the `a` of `Projections`.
        attribute: `(objects,)`, the true values.

    Returns:
        An array of shape `points.shape[1:]`, NaN where either side is constant. A projection's
        sign is arbitrary, and so is the correlation's.

    Example:

    >>> correlation([[0, 5], [1, 3], [2, 1]], [10, 20, 30]).round(3).tolist()
    [1.0, -1.0]
    """
    points, attribute = np.asarray(points, np.float64), np.asarray(attribute, np.float64)
    if attribute.shape != points.shape[:1]:
        raise ValueError(
            f"`attribute` must hold one value for each of the {len(points)} points. "
            f"Received: attribute.shape={attribute.shape}"
        )
    flat = points.reshape(len(points), -1)
    varies = (np.ptp(flat, axis=0) > 0) & (np.ptp(attribute) > 0)
    products = (attribute - attribute.mean()) @ (flat - flat.mean(axis=0)) / len(flat)
    scale = np.where(varies, flat.std(axis=0) * attribute.std(), np.nan)
    return (products / scale).reshape(points.shape[1:])
