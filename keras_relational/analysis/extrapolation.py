"""Truncated training and the out-of-distribution sample complexity (Definition 2.1)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np


def truncate(
    attributes: Any,
    ratio: float,
    dimensions: Sequence[int] | None = None,
    bounds: tuple[Any, Any] | None = None,
) -> np.ndarray:
    """Marks the examples that the truncation function T(D, β, u) keeps (Appendix K).

    Args:
        attributes: `(examples,)` or `(examples, ..., dimensions)`. Axes in between hold an
            example's objects, which must all be kept.
        ratio: β, the part of each range that is kept, from its lower end.
        dimensions: u, the indices along the last axis to truncate. By default, all.
        bounds: Each dimension's lowest and highest value. By default they are the data's.
            Integers count as classes of equal width, so 0.6 keeps 20 of 32.

    Returns:
        Boolean `(examples,)`.

    Example:

    >>> truncate(np.arange(6), 0.6).tolist()
    [True, True, True, True, False, False]
    """
    return _lower(attributes, ratio, dimensions, bounds).all(axis=(1, 2))


def _lower(attributes: Any, ratio: float, dimensions: Any, bounds: Any) -> Any:
    """Returns `(examples, objects, dimensions)`: whether each value lies below the cut."""
    if not 0 < ratio < 1:
        raise ValueError(f"`ratio` must lie between 0 and 1. Received: ratio={ratio!r}")
    values = np.asarray(attributes)
    if not values.size or not values.ndim or not np.isfinite(values).all():
        raise ValueError("`attributes` must hold a finite value for each example.")
    values = values.reshape(len(values), -1, values.shape[-1] if values.ndim > 1 else 1)
    ends = (values.min(axis=(0, 1)), values.max(axis=(0, 1))) if bounds is None else bounds
    low, high = (np.asarray(end, np.float64) for end in ends)
    # The margin keeps rounding from moving a class that lies on the cut.
    lower = values - low < ratio * (high - low + (values.dtype.kind in "iub")) * (1 - 1e-12)
    lower |= values <= low  # a constant has no upper part to cut
    return lower if dimensions is None else lower[..., list(dimensions)]


@dataclass(frozen=True)
class LearningCurve:
    """The share of test examples that a learner gets right, at each number of training examples.

    Attributes:
        sizes: The numbers of training examples.
        within: On the examples that the truncation keeps.
        beyond: On those whose truncated attributes all lie above the cut.
        overall: On the whole distribution, as Definition 2.1 asks.
    """

    sizes: Sequence[int]
    within: Sequence[float]
    beyond: Sequence[float]
    overall: Sequence[float]

    def sample_complexity(self, delta: float) -> int | None:
        """Returns the least size that gets 1 - `delta` of all examples right, or else None."""
        if not 0 < delta < 1:
            raise ValueError(f"`delta` must lie between 0 and 1. Received: delta={delta!r}")
        pairs = zip(self.sizes, self.overall, strict=True)
        return min((size for size, share in pairs if share >= 1 - delta - 1e-12), default=None)


def learning_curve(
    learn: Callable[[Any, np.ndarray], Callable[[Any], Any]],
    inputs: Any,
    targets: Any,
    attributes: Any,
    sizes: Sequence[int],
    *,
    ratio: float = 0.6,
    dimensions: Sequence[int] | None = None,
    epsilon: float = 0.5,
    test_share: float = 0.25,
    seed: int = 0,
) -> LearningCurve:
    """Trains on more and more truncated examples, and tests on untruncated ones.

    Args:
        learn: Trains a new model on inputs and targets, and returns its prediction function.
        inputs: A sample of the whole distribution: an array, or a list or dict of arrays.
        targets: What the predictions should be. For classes, predict the class's number.
        attributes: What `truncate` cuts, with `ratio` and `dimensions`.
        sizes: The numbers of training examples to try.
        epsilon: A prediction is right if its distance from the target is less.
        test_share: The part of the sample that is set aside for testing.
        seed: It chooses that part.
    """
    targets, lower = np.asarray(targets), _lower(attributes, ratio, dimensions, None)
    lengths = {len(x) for x in (*keras.tree.flatten(inputs), targets, lower)}
    if len(lengths) > 1:
        raise ValueError(f"The inputs, targets and attributes differ in length: {sorted(lengths)}.")
    order = np.random.default_rng(seed).permutation(len(targets))
    test, rest = np.split(order, [round(test_share * len(order))])
    varying = ~lower.all(axis=(0, 1))
    kept, above = lower.all(axis=(1, 2)), ~lower[..., varying].any(axis=(1, 2))
    pool = rest[kept[rest]]
    if not 0 < min(sizes) <= max(sizes) <= len(pool):
        raise ValueError(
            f"`sizes` must be from 1 to {len(pool)}, the training examples that the truncation "
            f"keeps. Received: sizes={sizes!r}"
        )
    if not (varying.any() and kept[test].any() and above[test].any()):
        raise ValueError("The test examples lie on one side of the cut; give a larger sample.")

    def take(rows: np.ndarray) -> Any:
        return keras.tree.map_structure(lambda x: np.asarray(x)[rows], inputs)

    shares = []
    for size in sizes:
        predict = learn(take(pool[:size]), targets[pool[:size]])
        found = np.asarray(keras.ops.convert_to_numpy(predict(take(test))), np.float64)
        if found.size != targets[test].size:
            raise ValueError(
                f"The predictions have shape {found.shape} and the targets {targets[test].shape}; "
                "for classes, predict the class's number."
            )
        errors = found.reshape(len(test), -1) - targets[test].reshape(len(test), -1)
        right = np.linalg.norm(errors, axis=1) < epsilon
        shares.append([x.mean().item() for x in (right[kept[test]], right[above[test]], right)])
    return LearningCurve(tuple(sizes), *zip(*shares, strict=True))
