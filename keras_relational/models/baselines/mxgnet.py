"""MXGNet (Wang, Jamnik and Lio, 2020), with grid cells as the nodes of its graphs."""

from functools import partial

import keras
import numpy as np
from keras import ops

from keras_relational.layers import checks
from keras_relational.layers.base import Tensor, WeightedLayer, register
from keras_relational.layers.mlp import Dense, ParallelMLP
from keras_relational.models.baselines.trunks import activated, ink, residual_stage
from keras_relational.models.perception import finish, linear_head, puzzle_inputs

#: The two complete rows and the eight that the candidates end; then the columns likewise.
_LINES = (
    *((0, 1, 2), (3, 4, 5), *((6, 7, k) for k in range(8, 16))),
    *((0, 3, 6), (1, 4, 7), *((2, 5, k) for k in range(8, 16))),
)


@register
class MultiplexEdges(WeightedLayer):
    """Sums up the edges from every node of a line's first two panels to each node of its third.

    It maps `(lines, 3, nodes, features)` to `(lines, nodes, units)`. An edge has `sub_edges`
    small networks. Their sum, mean and maximum over each source panel are gated, one sigmoid a
    sub-edge, and then mapped to `units`.
    """

    sub_edges: int
    hidden: int
    width: int
    units: int

    def build(self, input_shape: checks.Shape) -> None:
        tagged = checks.feature_count("inputs", input_shape, rank=4) + (input_shape[2] or 0)
        dense, pooled = partial(self._add_layer, Dense), self.sub_edges * 6 * self.width
        self.source = dense("source", tagged, self.sub_edges * self.hidden, use_bias=False)
        self.target = dense("target", tagged, self.sub_edges * self.hidden)
        edges = (None, self.sub_edges, self.hidden)
        self.edge = self._add_layer(ParallelMLP, "edge", edges, (self.width,), ops.relu)
        self.gate = dense("gate", pooled, self.sub_edges, activation="sigmoid")
        self.summary = dense("summary", pooled, self.units, activation="relu")

    def call(self, inputs: Tensor) -> Tensor:
        nodes, count = inputs.shape[2], self.sub_edges
        tags = ops.zeros_like(inputs[..., :1]) + ops.cast(np.eye(nodes), inputs.dtype)
        x = ops.concatenate([inputs, tags], axis=-1)
        sources = self.source(ops.reshape(x[:, :2], (-1, 1, 2 * nodes, x.shape[-1])))
        edges = ops.relu(sources + ops.expand_dims(self.target(x[:, 2]), 2))
        edges = ops.relu(self.edge(ops.reshape(edges, (-1, count, self.hidden))))
        # (target node, source panel, source node, sub-edge, width)
        edges = ops.reshape(edges, (-1, 2, nodes, count, self.width))
        total = ops.sum(edges, axis=2)
        pooled = ops.concatenate([total, total / nodes, ops.max(edges, axis=2)], axis=-1)
        flat = (-1, count * 6 * self.width)
        gates = ops.reshape(self.gate(ops.reshape(pooled, flat)), (-1, 1, count, 1))
        return ops.reshape(self.summary(ops.reshape(pooled * gates, flat)), (-1, nodes, self.units))

    def compute_output_shape(self, input_shape: checks.Shape) -> checks.Shape:
        return (input_shape[0], input_shape[2], self.units)


#: The edges' arguments, the filters of a line's stages and of the reasoning's, and the dropout.
_WIDTHS = {
    "paper": ((6, 32, 8, 64), (48, 64), (128, 256), 0.5),
    "compact": ((3, 12, 4, 32), (24,), (128,), 0.0),
}


def build(size: str, rule_bits: int, attribute_bits: int) -> keras.Model:
    """See `keras_relational.models.build`. It takes exactly 8 candidates and sees all at once."""
    edges, line_filters, reasoning_filters, dropout = _WIDTHS[size]
    inputs, panels = puzzle_inputs(candidates=8)
    maps = _node_maps(ink(panels), size)
    side, features = maps.shape[2:]
    nodes = ops.reshape(maps, (-1, 16, side * side, features))
    lines = keras.layers.Concatenate(axis=1)([nodes[:, i : i + 1] for x in _LINES for i in x])
    lines = ops.reshape(lines, (-1, 3, side * side, features))
    x = keras.layers.Concatenate()([MultiplexEdges(*edges, name="edges")(lines), lines[:, 2]])
    x = ops.reshape(x, (-1, side, side, x.shape[-1]))
    for index, filters in enumerate(line_filters):
        x = residual_stage(x, f"line_{index}", filters)
    # A direction's ten lines become the channels of one map.
    x = ops.transpose(ops.reshape(x, (-1, 10, side * side, x.shape[-1])), (0, 2, 1, 3))
    x = ops.reshape(x, (-1, side, side, 10 * x.shape[-1]))
    for index, filters in enumerate(reasoning_filters):
        x = residual_stage(x, f"reasoning_{index}", filters, stride=2)
    x = ops.sum(ops.reshape(ops.mean(x, axis=(1, 2)), (-1, 2, x.shape[-1])), axis=1)
    x = keras.layers.Dropout(dropout)(x)
    rules = linear_head(x, rule_bits, "rule_head")
    by_panel = ops.reshape(nodes, (-1, 16, side * side * features))
    attributes = linear_head(by_panel, attribute_bits, "attribute_head")
    return finish(f"mxgnet_{size}", inputs, linear_head(x, 8, "scorer"), rules, attributes)


def _node_maps(x: Tensor, size: str) -> Tensor:
    """Returns each panel's 5 x 5 nodes, or for `compact` the 3 x 3 around PGM's slots."""
    if size == "compact":
        x = activated(activated(x, "stem", 32, 10, 10, "valid"), "panel", 32, 2, 2, "valid")
        return activated(x, "nodes", 32, 4, 2, "valid")
    x = keras.layers.AveragePooling2D(2, data_format="channels_last")(x)
    x = activated(x, "stem", 32, 3, 2, "same")
    for index in range(2):
        x = residual_stage(x, f"panel_{index}", 32, stride=2)
    return activated(x, "nodes", 32, 4, 2, "same")
