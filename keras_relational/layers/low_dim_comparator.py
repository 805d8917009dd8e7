"""Comparison of two objects in learned low-dimensional spaces."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import keras
from keras import ops

from keras_relational.layers import checks
from keras_relational.layers.base import Tensor, WeightedLayer, register
from keras_relational.layers.low_dim_projection import LowDimProjection
from keras_relational.layers.mlp import MLP, ParallelMLP, ResidualMLP

COMPARISONS = ("difference", "absolute", "distance", "concat")


@register
class LowDimComparator(WeightedLayer):
    """Projects two objects onto K small spaces and compares them in each.

    `f(a, b) = g(c_1(p_1(a), p_1(b)) || ... || c_K(p_K(a), p_K(b)))`, equation 1 of Wang,
    Jamnik and Lio, "Extrapolatable Relational Reasoning with Comparators in
    Low-Dimensional Manifolds". Except with `"concat"`, adding one vector to both objects
    changes nothing, which is what carries a comparison beyond the training range.
    `"absolute"` and `"distance"` are also symmetric.

    With `comparison="distance"` the defaults differ, so that the untrained layer orders pairs
    exactly as their Euclidean distance does: there is one projection, which starts as the
    identity, and the other kernels start positive.

    Args:
        num_projections: K, the number of linear projections `p_k`. By default 8.
        projection_dim: The size of each projection. By default 1.
        comparison: What `c_k` is given: `"difference"` is `p(a) - p(b)`, `"absolute"` is
            `|p(a) - p(b)|`, `"distance"` is its Euclidean length, and `"concat"` is
            `p(a) || p(b)`.
        comparator_units: The layer widths of each `c_k`. If empty, it is the identity.
        share_comparator: Whether all projections use one comparator network.
        combiner_units: The layer widths of `g`. If empty, it is the identity.
        activation: The activation inside `c_k` and `g`. Their last layers are linear.
        antisymmetric: Whether to return `(f(a, b) - f(b, a)) / 2`. Swapping the objects then
            changes the result's sign exactly, and equal objects give 0, so that a ranking or a
            preference never depends on which came first. It runs `c_k` and `g` twice.
        residual_combiner: Whether `g` is a `ResidualMLP`.
        projection_initializer: The initializer of the projections, if not
            `kernel_initializer`. `"identity"` starts by comparing feature with feature.
        **kwargs: `Dense`'s initializers, regularizers and constraints.

    Call arguments:
        inputs: `[a, b]`, float tensors `(..., features)` whose leading axes broadcast.
            A result is masked where either object is.

    Returns:
        Float tensor `(..., combiner_units[-1])`, or without a combiner `(..., K * width)`,
        where `width` is that of one comparison.

    Example:

    >>> layer = LowDimComparator(num_projections=8)
    >>> a, b = ops.ones((4, 5, 1, 16)), ops.ones((4, 1, 5, 16))
    >>> tuple(layer([a, b]).shape)  # every pair of five objects
    (4, 5, 5, 8)
    """

    def __init__(
        self,
        num_projections: int | None = None,
        projection_dim: int | None = None,
        comparison: str = "difference",
        comparator_units: Sequence[int] = (),
        share_comparator: bool = False,
        combiner_units: Sequence[int] = (),
        activation: Any = "relu",
        *,
        antisymmetric: bool = False,
        residual_combiner: bool = False,
        projection_initializer: Any = None,
        **kwargs: Any,
    ) -> None:
        if comparison == "distance":
            projection_initializer = projection_initializer or "identity"
            kwargs.setdefault("kernel_initializer", keras.initializers.RandomUniform(0.0, 0.5))
        elif projection_dim is None:
            projection_dim = 1
        if num_projections is None:
            num_projections = 1 if comparison == "distance" else 8
        super().__init__(**kwargs)
        self.num_projections = checks.positive_int("num_projections", num_projections)
        if projection_dim is not None:  # or else `build` takes the number of features
            checks.positive_int("projection_dim", projection_dim)
        self.projection_dim = projection_dim
        self.comparison = checks.one_of("comparison", comparison, COMPARISONS)
        self.comparator_units = checks.positive_ints("comparator_units", comparator_units)
        self.share_comparator = share_comparator
        self.combiner_units = checks.positive_ints("combiner_units", combiner_units)
        self.activation = keras.activations.get(activation)
        if antisymmetric and comparison in ("absolute", "distance"):
            rule = "This comparison is symmetric, so with `antisymmetric` every result would be 0."
            raise checks.invalid(rule, antisymmetric=True, comparison=comparison)
        self.antisymmetric = antisymmetric
        self.residual_combiner = residual_combiner
        self.projection_initializer = keras.initializers.get(
            projection_initializer or self.kernel_initializer
        )
        self.supports_masking = True
        dim = projection_dim or 1
        self._compared_width = {"distance": 1, "concat": 2 * dim}.get(comparison, dim)
        each_width = self.comparator_units[-1] if self.comparator_units else self._compared_width
        self._joined_width = self.num_projections * each_width
        self._output_width = self.combiner_units[-1] if self.combiner_units else self._joined_width

    def build(self, input_shape: Any) -> None:
        a, b = checks.input_list(input_shape, "a", "b")
        features = checks.feature_count("a", a)
        if checks.feature_count("b", b) != features:
            raise checks.bad_shape("`a` and `b` must have the same number of features.", a=a, b=b)
        _broadcast(a, b)
        self.projection_dim = dim = self.projection_dim or features
        count, initializer = self.num_projections, self.projection_initializer
        self.projection = self._add_layer(
            LowDimProjection, "projection", features, count, dim, kernel_initializer=initializer
        )
        if units := self.comparator_units:
            kind = MLP if self.share_comparator else ParallelMLP
            shape = (None, count, self._compared_width)
            self.comparator = self._add_layer(kind, "comparator", shape, units, self.activation)
        if units := self.combiner_units:
            kind, width = ResidualMLP if self.residual_combiner else MLP, self._joined_width
            self.combiner = self._add_layer(kind, "combiner", width, units, self.activation)

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        a, b = inputs
        return self.compare(self.project(a), self.project(b))

    def project(self, objects: Tensor) -> Tensor:
        """Maps `(..., features)` to `(..., num_projections, projection_dim)`."""
        if not self.built:
            self.build([tuple(objects.shape)] * 2)
        return self.projection(objects)

    def compare(self, a: Tensor, b: Tensor) -> Tensor:
        """Finishes a call on two results of `project`, so that each object is projected once."""
        if self.antisymmetric:
            return (self._compare_in_order(a, b) - self._compare_in_order(b, a)) / 2
        return self._compare_in_order(a, b)

    def _compare_in_order(self, a: Tensor, b: Tensor) -> Tensor:
        if self.comparison == "concat":
            x = ops.concatenate([a + ops.zeros_like(b), ops.zeros_like(a) + b], axis=-1)
        elif self.comparison == "distance":
            squares = ops.sum(ops.square(ops.cast(a - b, "float32")), axis=-1, keepdims=True)
            # The root has no gradient at 0, where equal objects are.
            x = ops.cast(ops.sqrt(squares + 1e-12), self.compute_dtype)
        else:
            x = a - b if self.comparison == "difference" else ops.abs(a - b)
        # One flat batch in between: tf2onnx merges chained reshapes of several free axes wrongly.
        leading = ops.shape(x)[:-2]
        x = ops.reshape(x, (-1, self.num_projections, self._compared_width))
        if self.comparator_units:
            x = self.comparator(x)
        if self.combiner_units:
            x = self.combiner(ops.reshape(x, (-1, self._joined_width)))
        return ops.reshape(x, (*leading, self._output_width))

    def compute_mask(self, inputs: Sequence[Tensor], previous_mask: Any) -> Tensor | None:
        if previous_mask is None or all(mask is None for mask in previous_mask):
            return None
        a, b = (
            ops.ones_like(objects[..., 0], dtype="bool") if mask is None else mask
            for objects, mask in zip(inputs, previous_mask, strict=True)
        )
        return ops.logical_and(a, b)

    def compute_output_shape(self, input_shape: Any) -> checks.Shape:
        return (*_broadcast(*input_shape), self._output_width)


def _broadcast(a: checks.Shape, b: checks.Shape) -> checks.Shape:
    """Returns the leading axes of the result."""
    leading: list[int | None] = []
    for pair in zip_longest(reversed(a[:-1]), reversed(b[:-1]), fillvalue=1):
        known = {size for size in pair if size not in (1, None)}
        if len(known) > 1:
            raise checks.bad_shape("The leading axes of `a` and `b` must broadcast.", a=a, b=b)
        if known:
            leading.append(known.pop())
        else:
            leading.append(None if None in pair else 1)
    return leading[::-1]
