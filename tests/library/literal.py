"""The papers' equations, one term at a time, on a layer's own weights.

Nothing is shared, batched or factored. They are written in TensorFlow only so that they
have gradients, and call none of the library's code.
"""

import math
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


def comparator_attention(layer, objects):
    """Equation 2 of the comparators paper on one unpadded set, (objects, features)."""
    rows = tf.split(objects, len(objects))
    divisor = {"sum": 1, "mean": len(rows)}[layer.pooling]
    sums = [sum(comparator(layer.comparator, a, b) for b in rows) / divisor for a in rows]
    return mlp(layer.summariser, tf.concat(sums, 0))


def context_normalization(layer, objects):
    """Webb et al. (2020), on one unpadded set."""
    mean, variance = tf.nn.moments(objects, [0])
    return (objects - mean) / tf.sqrt(variance + layer.epsilon) * layer.gamma + layer.beta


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
        if layer.magnitudes:
            grey, centres = tf.tanh(1 - 2 * x), tf.linspace(-1.0, 1.0, layer.magnitudes)
            x = tf.exp(-((grey - centres) ** 2) / (2 * 0.28**2)) / (0.28 * (2 * math.pi) ** 0.5)
        for index, convolution in enumerate(layer.convolutions):
            x = tf.nn.conv2d(x, convolution.kernel, layer.strides[index], layer.padding.upper())
            x += convolution.bias
            x = tf.nn.relu(normalize(layer.norm_layers[index], x) if layer.norm_layers else x)
        parts = [tf.reshape(x[..., : layer.spatial_channels], (len(x), -1))]
        if layer.spatial_channels:
            parts += [tf.reduce_max(x, (1, 2)), tf.reduce_mean(x, (1, 2))]
        embeddings.append(mlp(layer.head, tf.concat(parts, 1), layer.activate_final))
    return embeddings[0] if layer.stack_panels else tf.stack(embeddings, 1)


def _grid(context, candidate):
    return [*tf.unstack(context, axis=1), candidate]


def line_comparator(layer, context, candidates):
    """Scores and the summary, one direction, feature and candidate at a time."""
    features, scores, summaries = range(context.shape[-1]), 0, []

    def point(cells, line, feature):
        triple = tf.stack([cells[i][:, feature] for i in line], 1)
        return triple @ layer.projection.dense.kernel + mlp(layer.line_network, triple)

    for first, second, third in (ROWS, COLUMNS):
        cells = _grid(context, None)
        pairs = [(point(cells, first, f), point(cells, second, f)) for f in features]
        given = [tf.concat([abs(p - q), (p + q) / 2], 1) for p, q in pairs]
        briefs = tf.concat([mlp(layer.brief, x, True) for x in given], 1)
        summaries.append(mlp(layer.summary, briefs, True))
        advice = tf.split(mlp(layer.advice, summaries[-1]), len(features), 1)
        each = []
        for candidate in tf.unstack(candidates, axis=1):
            own = [point(_grid(context, candidate), third, f) for f in features]
            gaps = [abs(r - (p + q) / 2) for r, (p, q) in zip(own, pairs, strict=True)]
            parts = zip(gaps, given, advice, strict=True)
            each.append(sum(mlp(layer.judge, tf.concat(part, 1)) for part in parts))
        scores += tf.concat(each, 1) / 2
    return [scores, tf.maximum(*summaries)]


def rule_comparator(layer, context, candidates):
    """Relations and breaks, one direction, attribute, line and value at a time."""
    attributes, values = range(context.shape[2]), range(2, context.shape[3] - 2)

    def describe(line, attribute):
        pooled = 0
        for v in values:
            found = mlp(
                layer.value_network, tf.concat([x[:, v - 2 : v + 3] for x in line], 1), True
            )
            pooled += found * tf.minimum(sum(x[:, v : v + 1] for x in line), 1) / 2
        masses = [sum(x[:, v : v + 1] for v in values) for x in line]
        totals = [sum(x[:, v : v + 1] * (v - 2) for v in values) for x in line]
        points = [
            tf.concat([t / tf.maximum(m, 0.01), m], 1) for t, m in zip(totals, masses, strict=True)
        ]
        steps = [
            comparator(layer.steps, points[i + 1], points[i])
            * tf.minimum(masses[i], 1)
            * tf.minimum(masses[i + 1], 1)
            for i in (0, 1)
        ]
        stepped = mlp(layer.step_network, tf.concat([*steps, points[0][:, :1] / 2], 1), True)
        embedded = mlp(layer.line_network, tf.concat([pooled, stepped], 1))
        return tf.nn.relu(embedded + layer.attribute_bias[attribute])

    def gap(line, complete, attribute):
        def at(line, v):
            return tf.stack([x[:, v] for x in line], 1)

        by_value = sum(
            comparator(layer.value_comparator, at(line, v), at(other, v))
            for other in complete
            for v in values
        )
        own = describe(line, attribute)
        whole = sum(
            comparator(layer.line_comparator, own, describe(x, attribute)) for x in complete
        )
        return tf.concat([by_value / 4, whole], 1)

    def lines(candidate, order, attribute):
        cells = _grid(context, candidate)
        return [[cells[i][:, attribute] for i in line] for line in order]

    cases, rules = [(order, a) for order in (ROWS, COLUMNS) for a in attributes], []
    for order, a in cases:
        *complete, opened = lines(0 * context[:, 0], order, a)
        evidence = [sum(describe(x, a) for x in complete), describe(opened, a)]
        evidence += [gap(complete[0], complete, a), gap(opened, complete, a)]
        rules.append(mlp(layer.rule_network, tf.concat(evidence, 1), True))
    strongest = tf.reduce_max(rules, 0)
    rules = [x + mlp(layer.puzzle_network, tf.concat([strongest, x], 1), True) for x in rules]
    breaks = []
    for candidate in tf.unstack(candidates, axis=1):
        odds = [0 for _ in attributes]
        for (order, a), rule in zip(cases, rules, strict=True):
            *complete, own = lines(candidate, order, a)
            seen = tf.concat([rule, describe(own, a), gap(own, complete, a)], 1)
            odds[a] += tf.exp(mlp(layer.judge, seen))
        breaks.append(tf.math.log(tf.concat(odds, 1)))
    relations = tf.stack([mlp(layer.rule_head, x) for x in rules], 1)
    return [tf.reshape(relations, (len(context), 2, len(attributes), -1)), tf.stack(breaks, 1)]
