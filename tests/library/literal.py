"""The papers' equations, one term at a time, on a layer's own weights.

Nothing is shared, batched or factored. They are written in TensorFlow only so that they
have gradients, and call none of the library's code.
"""

from itertools import combinations

import tensorflow as tf

ROWS = [(0, 1, 2), (3, 4, 5), (6, 7, 8)]
COLUMNS = [(0, 3, 6), (1, 4, 7), (2, 5, 8)]


def normalize(norm, x):
    if hasattr(norm, "moving_mean"):
        mean, variance = norm.moving_mean, norm.moving_variance
    else:
        mean, variance = tf.nn.moments(x, [-1], keepdims=True)
    return (x - mean) / tf.sqrt(variance + 1e-5) * norm.gamma + norm.beta


def mlp(network, x, activate_final=False, residual=False):
    last = len(network.dense_layers) - 1
    for index, dense in enumerate(network.dense_layers):
        y = x @ dense.kernel + dense.bias
        if index < last or activate_final:
            y = tf.nn.relu(normalize(network.norm_layers[index], y) if network.norm_layers else y)
            if residual and index > 0 and x.shape == y.shape:
                y += x
        x = y
    return x


def comparisons(layer, a, b):
    """c_k(p_k(a), p_k(b)) for each k, on (batch, features)."""
    results, dim = [], layer.projection_dim
    for k in range(layer.num_projections):
        kernel = layer.projection.dense.kernel[:, k * dim : (k + 1) * dim]
        p, q = a @ kernel, b @ kernel
        x = {"difference": p - q, "absolute": abs(p - q), "concat": tf.concat([p, q], 1)}
        x = x[layer.comparison]
        if layer.comparator_units and layer.share_comparator:
            x = mlp(layer.comparator, x)
        elif layer.comparator_units:
            for index in range(len(layer.comparator_units)):
                x = tf.nn.relu(x) if index else x
                x = x @ layer.comparator.kernels[index][k] + layer.comparator.biases[index][k]
        results.append(x)
    return results


def comparator(layer, a, b):
    """Equation 1 of the comparators paper."""
    joined = tf.concat(comparisons(layer, a, b), 1)
    if layer.combiner_units:
        return mlp(layer.combiner, joined, residual=layer.residual_combiner)
    return joined


def pairwise(layer, objects):
    """The relation network on one unpadded set, (objects, features)."""
    indices = range(len(objects))
    terms = [
        [
            mlp(layer.relation, tf.concat([objects[i], objects[j]], 0)[None], True)[0]
            for j in indices
            if layer.include_self or i != j
        ]
        for i in indices
    ]
    pool = tf.reduce_sum if layer.pooling == "sum" else tf.reduce_mean
    return pool(terms, axis=1 if layer.per_object else (0, 1))


def grids(context, candidates):
    return [
        [*tf.unstack(context, axis=1), candidate] for candidate in tf.unstack(candidates, axis=1)
    ]


def row_column(layer, context, candidates):
    """Section 2.4 of the comparators paper: all six lines afresh for each candidate."""

    def embed(grid, i, j, k):
        pairs = [(grid[i], grid[j]), (grid[i], grid[k]), (grid[j], grid[k])]
        if layer.per_projection:
            parts = [comparisons(layer.pair_comparator, *pair) for pair in pairs]
        else:
            parts = [[comparator(layer.pair_comparator, *pair)] for pair in pairs]
        return [tf.concat(group, 1) for group in zip(*parts, strict=True)]

    def similarity(line, other):
        kernel = layer.line_projection.dense.kernel
        distances = [abs(r @ kernel - s @ kernel) for r, s in zip(line, other, strict=True)]
        return mlp(layer.combiner, tf.concat(distances, 1))

    scores = []
    for grid in grids(context, candidates):
        score, summary = 0, 0
        for lines in (ROWS, COLUMNS):
            first, second, third = (embed(grid, *line) for line in lines)
            score += similarity(third, first) + similarity(third, second)
            summary += tf.concat(first, 1) + tf.concat(second, 1)
        scores.append(score)
    return [tf.concat(scores, 1), summary]


def triples(layer, context, candidates, z):
    """The argument of f in equation 1 of the FRAR paper: 84 triples for each candidate."""
    sums = []
    for grid in grids(context, candidates):
        total = 0
        for triple in combinations(range(9), 3):
            x = tf.concat([*(grid[cell] for cell in triple), z], 1)
            if triple in ROWS + COLUMNS:
                total += mlp(layer.line_relation, x, True)
            else:
                total += layer.other_weight * mlp(layer.other_relation, x, True)
        sums.append(total)
    return tf.stack(sums, 1)


def encoder(layer, panels):
    """The panel encoder, one picture at a time."""
    ink = (255 - panels) / 256
    pictures = (
        [tf.transpose(ink, (0, 2, 3, 1))]
        if layer.stack_panels
        else tf.unstack(ink[..., None], axis=1)
    )
    embeddings, shrink = [], layer.downsample
    for x in pictures:
        x = (
            sum(x[:, i::shrink, j::shrink] for i in range(shrink) for j in range(shrink))
            / shrink**2
        )
        for index, convolution in enumerate(layer.convolutions):
            x = tf.nn.conv2d(x, convolution.kernel, layer.strides[index], layer.padding.upper())
            x += convolution.bias
            x = tf.nn.relu(normalize(layer.norm_layers[index], x) if layer.norm_layers else x)
        parts = [tf.reshape(x[..., : layer.spatial_channels], (len(x), -1))]
        if layer.spatial_channels:
            parts += [tf.reduce_max(x, (1, 2)), tf.reduce_mean(x, (1, 2))]
        embeddings.append(mlp(layer.head, tf.concat(parts, 1), layer.activate_final))
    return embeddings[0] if layer.stack_panels else tf.stack(embeddings, 1)
