"""What a model's comparator sees, and what it makes of it."""

from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import keras
import numpy as np
from keras import ops
from scipy.spatial.distance import directed_hausdorff

from keras_relational.layers import LowDimComparator

Layer = LowDimComparator | str | None


@dataclass(frozen=True)
class Projections:
    """The two projected objects of each comparison, as `(pairs, num_projections, dim)`."""

    a: np.ndarray
    b: np.ndarray

    @property
    def differences(self) -> np.ndarray:
        return self.a - self.b


@dataclass(frozen=True)
class Landscape:
    """One output of a comparator over the differences `p(a) - p(b)` in one projection.

    Attributes:
        axes: The grid's coordinates: one array, or two.
        values: `(steps,)`, or `(steps, steps)` with the first coordinate along a row.
        basis: `(dim, len(axes))`. A difference times this gives its coordinates.
        projection: Which projection varies.
    """

    axes: tuple[np.ndarray, ...]
    values: np.ndarray
    basis: np.ndarray
    projection: int


def find_comparator(model: keras.Layer, layer: Layer = None) -> LowDimComparator:
    """Returns the model's `LowDimComparator`, however deep. Of several, `layer` names one."""
    found = [x for x in model._flatten_layers() if isinstance(x, LowDimComparator)]
    chosen = [x for x in found if layer is None or layer is x or layer == x.name]
    if len(chosen) != 1:
        names = ", ".join(x.name for x in found) or "none"
        raise ValueError(
            f"`layer` must pick one `LowDimComparator` of {model.name}, which has: {names}. "
            f"Received: layer={layer!r}"
        )
    return chosen[0]


def project(
    model: keras.Layer, inputs: Any, layer: Layer = None, batch_size: int = 256
) -> Projections:
    """Runs a model, and returns the projections that its comparator compared.

    The pairs are in the examples' order, and if the model calls the comparator again, all the
    second call's follow. Further leading axes are flattened. Pairs that a Keras mask hides are
    left out; padding that the model masks in its own way is not.

    Args:
        model: A functional, sequential or subclassed model, or a layer.
        inputs: Arrays, in the structure that the model is called with.
        layer: The comparator or its name, if the model has several.
        batch_size: The examples in one call.

    Example:

    >>> layer = LowDimComparator(num_projections=3, projection_dim=2)
    >>> project(layer, [np.ones((10, 4)), np.zeros((10, 4))]).differences.shape
    (10, 3, 2)
    """
    if not all(hasattr(x, "shape") for x in keras.tree.flatten(inputs)):
        raise ValueError("`inputs` must be an array, or a list or dict of arrays.")
    lengths = {len(x) for x in keras.tree.flatten(inputs)}
    if len(lengths) != 1 or 0 in lengths:
        raise ValueError(f"The inputs must have one length above 0, not {sorted(lengths)}.")
    batches = [
        keras.tree.map_structure(lambda x, i=start: x[i : i + batch_size], inputs)
        for start in range(0, lengths.pop(), batch_size)
    ]
    if not model.built:
        model(keras.tree.map_structure(ops.convert_to_tensor, batches[0]))
    comparator = find_comparator(model, layer)
    compare, compute_mask = comparator.compare, comparator.compute_mask
    recorded: list[list[np.ndarray]] = []  # by batch, then by call

    def recording(a: Any, b: Any) -> Any:
        both = np.stack(np.broadcast_arrays(*(_array(x) for x in (a, b))))
        recorded[-1].append(both.reshape(2, -1, *both.shape[-2:]))
        return compare(a, b)

    def masking(*arguments: Any) -> Any:
        if (mask := compute_mask(*arguments)) is not None:
            recorded[-1][-1] = recorded[-1][-1][:, ops.convert_to_numpy(mask).ravel()]
        return mask

    # No model exposes these tensors, and only a functional one could be cut open to do so.
    overrides: Any = vars(comparator)
    overrides.update(compare=recording, compute_mask=masking)
    try:
        for batch in batches:
            recorded.append([])
            model(keras.tree.map_structure(ops.convert_to_tensor, batch))
    finally:
        del overrides["compare"], overrides["compute_mask"]
    if not any(recorded):
        raise ValueError(f"{model.name} never calls {comparator.name} outside compiled code.")
    by_call = [x for call in zip_longest(*recorded) for x in call if x is not None]
    return Projections(*np.concatenate(by_call, axis=1))


def points_of(model: keras.Layer, objects: Any, layer: Layer = None) -> np.ndarray:
    """Projects `(objects, features)`. What is `(objects, num_projections, dim)` stays as it is."""
    comparator, objects = find_comparator(model, layer), np.asarray(objects, "float32")
    if not comparator.built:
        raise ValueError(f"{comparator.name} has no weights yet; train it first.")
    if objects.shape[1:] == (comparator.num_projections, comparator.projection_dim):
        return objects
    features = comparator.projection.dense.kernel.shape[0]
    if objects.shape[1:] != (features,):
        raise ValueError(
            f"`objects` must be (objects, {features}), as {comparator.name} is given them, or the "
            f"`a` of what `project` returns. Received: objects.shape={objects.shape}"
        )
    return _array(comparator.project(objects))


def landscape(
    model: keras.Layer,
    *samples: Projections,
    unit: int = 0,
    projection: int = 0,
    layer: Layer = None,
    steps: int = 101,
) -> Landscape:
    """Evaluates a comparator on a grid of differences that covers the samples' (Figure 4b).

    One projection varies, and `b` stays at the first sample's mean. The other projections
    show no difference. Beyond two dimensions, the grid is the plane in which the first
    sample varies most.

    Args:
        model: As for `project`, and so is `layer`.
        *samples: Results of `project`, usually on training and on test data.
        unit: Which of the comparator's outputs to take; without a combiner, which of that
            projection's outputs.
        projection: Which projection varies.
        steps: The points along each axis.
    """
    comparator = find_comparator(model, layer)
    if not samples:
        raise ValueError("Give at least one result of `project`, to say where the grid lies.")
    if not 0 <= projection < comparator.num_projections:
        raise ValueError(f"`projection` must be from 0 to {comparator.num_projections - 1}.")
    differences = [sample.differences[:, projection] for sample in samples]
    basis = plane_of(differences[0])
    reach = 1.05 * np.abs(np.concatenate(differences) @ basis).max(axis=0) + 1e-6
    axes = tuple(np.linspace(-end, end, steps) for end in reach)
    grid = np.stack(np.meshgrid(*axes), axis=-1)
    b = samples[0].b.mean(axis=0, keepdims=True)
    a = np.repeat(b, steps ** len(axes), axis=0)
    a[:, projection] += grid.reshape(-1, len(axes)) @ basis.T
    outputs = _array(comparator.compare(*(ops.cast(x, comparator.compute_dtype) for x in (a, b))))
    if not comparator.combiner_units:
        outputs = outputs.reshape(len(a), comparator.num_projections, -1)[:, projection]
    if not 0 <= unit < outputs.shape[-1]:
        raise ValueError(f"`unit` must be from 0 to {outputs.shape[-1] - 1}. Received: {unit!r}")
    return Landscape(axes, outputs[:, unit].reshape(grid.shape[:-1]), basis, projection)


def plane_of(points: np.ndarray) -> np.ndarray:
    """Returns the axes to draw `(points, dim)` along: their own, or their two principal ones."""
    if points.shape[1] <= 2:
        return np.eye(points.shape[1])
    return np.linalg.eigh(np.cov(points.T))[1][:, :-3:-1]


def _array(tensor: Any) -> np.ndarray:
    return ops.convert_to_numpy(ops.cast(tensor, "float32"))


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
