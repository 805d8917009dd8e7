"""The baselines' fast relation layers against their equations, one pair at a time."""

from itertools import product

import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_relational import models
from keras_relational.models.baselines.mxgnet import MultiplexEdges
from keras_relational.models.baselines.relation_networks import (
    RowColumnRelation,
    StackedRelations,
    WildRelation,
)
from tests.library import literal
from tests.library.cases import assert_close
from tests.library.test_equations import assert_same_function, normal
from tests.library.test_models import puzzles


def grids(context, candidates):
    return [[*tf.unstack(context, axis=1), last] for last in tf.unstack(candidates, axis=1)]


def joined(*parts):
    return tf.concat(parts, -1)


def test_wren_sums_all_81_pairs():
    layer, inputs = WildRelation((6, 3)), normal((2, 8, 4), (2, 3, 4))

    def slow():
        sums = [
            sum(literal.mlp(layer.relation, joined(a, b), True) for a, b in product(grid, grid))
            for grid in grids(*inputs)
        ]
        return tf.stack(sums, 1)

    assert_same_function(layer, inputs, lambda: layer(inputs), slow)


def test_mlrn_relates_the_related_panels_again():
    layer, inputs = StackedRelations(((5,), (6, 3))), normal((2, 8, 4), (2, 2, 4))

    def score(grid):
        for step in layer.relations:
            grid = [sum(literal.mlp(step.relation, joined(a, b), True) for b in grid) for a in grid]
        return sum(grid)

    def slow():
        return tf.stack([score(grid) for grid in grids(*inputs)], 1)

    assert_same_function(layer, inputs, lambda: layer(inputs), slow)


def test_mlrn_p_sets_each_completed_line_against_its_two_parallels():
    layer, inputs = RowColumnRelation((6, 6, 3), (5,)), normal((2, 8, 4), (2, 3, 4))

    def line(grid, cells):
        i, j, k = (grid[cell] for cell in cells)
        pairs = (joined(i, j), joined(i, k), joined(j, k))
        return joined(*(literal.mlp(layer.pair_relation, x, residual=True) for x in pairs))

    def slow():
        every = grids(*inputs)
        scores = [
            sum(
                literal.mlp(layer.line_relation, joined(line(grid, own), line(grid, other)))
                for *others, own in (literal.ROWS, literal.COLUMNS)
                for other in others
            )
            for grid in every
        ]
        complete = (*literal.ROWS[:2], *literal.COLUMNS[:2])
        return [joined(*scores), sum(line(every[0], cells) for cells in complete)]

    assert_same_function(layer, inputs, lambda: layer(inputs), slow)


def test_mxgnets_edges():
    layer, (x,) = MultiplexEdges(sub_edges=2, hidden=5, width=3, units=4), normal((2, 3, 4, 6))

    def node(panel, index):
        return joined(x[:, panel, index], tf.one_hot([index] * 2, 4))

    def edge(k, source, target):
        kernel = tf.concat([layer.source.kernel, layer.target.kernel], 0)
        hidden = tf.nn.relu(joined(source, target) @ kernel + layer.target.bias)
        own = hidden[:, 5 * k : 5 * k + 5]
        return tf.nn.relu(own @ layer.edge.kernels[0][k] + layer.edge.biases[0][k])

    def summary(target):
        pooled = {}
        for panel, k in product(range(2), range(2)):
            edges = [edge(k, node(panel, i), node(2, target)) for i in range(4)]
            pools = (tf.reduce_sum, tf.reduce_mean, tf.reduce_max)
            pooled[panel, k] = joined(*(pool(edges, 0) for pool in pools))
        gates = tf.sigmoid(joined(*pooled.values()) @ layer.gate.kernel + layer.gate.bias)
        gated = joined(*(value * gates[:, k, None] for (_, k), value in pooled.items()))
        return tf.nn.relu(gated @ layer.summary.kernel + layer.summary.bias)

    def slow():
        return tf.stack([summary(target) for target in range(4)], 1)

    assert_same_function(layer, [x], lambda: layer(x), slow)


@pytest.mark.parametrize("size", models.SIZES)
def test_mxgnet_takes_exactly_eight_candidates_and_keeps_puzzles_apart(size):
    model, x = models.build("mxgnet", size, rule_bits=12, attribute_bits=62), puzzles()
    outputs = model(x)
    shapes = {key: tuple(value.shape) for key, value in outputs.items()}
    assert shapes == {"logits": (2, 8), "rules": (2, 12), "attributes": (2, 16, 62)}
    alone = model({key: value[1:] for key, value in x.items()})["logits"][0]
    assert (
        np.abs(alone - outputs["logits"][1]).max() < np.abs(alone - outputs["logits"][0]).max() / 20
    )
    with pytest.raises(ValueError, match="candidates"):
        model({**x, "candidates": x["candidates"][:, :5]})


def test_paper_mlrn_pays_for_the_mean_square_of_its_pooled_vectors_and_scores():
    model = models.build("mlrn", "paper")
    probe = keras.Model(model.input, [model.get_layer("reasoner").output, model.output])
    expected = 2e-3 * sum(np.mean(np.square(x)) for x in probe(puzzles()))
    assert_close(sum(probe.losses) / expected, np.float32(1))


@pytest.mark.parametrize(
    "name, option", [("len", "latents"), ("wren", "projections"), ("slots", "dense")]
)
def test_an_option_that_the_model_lacks_is_refused(name, option):
    with pytest.raises(ValueError, match=f"has no `{option}`"):
        models.build(name, **{option: 1})
