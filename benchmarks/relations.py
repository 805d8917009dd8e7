"""`python -m benchmarks.relations`: `len`'s and `wren`'s relation layers against their equations.

The literal side writes out every tuple of every completed grid, and sends them all through the
layer's own networks as one batch. A step is the forward pass, the gradients of the weights and
of the panels' embeddings, and the update.
"""

import argparse
from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations, product
from typing import Any

import numpy as np

from benchmarks.targets import report
from benchmarks.timing import median_seconds
from training.common import backend
from training.settings import Settings
from training.solvers.table import SOLVERS

LINES = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8)]
#: The most that the outputs may differ, as a share of the largest.
TOLERANCE = 1e-4


def written_out(context: Any, candidates: Any, tuples: Sequence[Sequence[int]]) -> Any:
    """Returns `(batch, candidates, tuples, width)`: the cells of each tuple, concatenated."""
    import tensorflow as tf

    batch, count, _ = candidates.shape
    grids = tf.concat([tf.repeat(context[:, None], count, 1), candidates[:, :, None]], 2)
    return tf.reshape(tf.gather(grids, tuples, axis=2), (batch, count, len(tuples), -1))


def literal_len(layer: Any, inputs: Sequence[Any], training: bool) -> Any:
    import tensorflow as tf

    context, candidates, z = inputs

    def total(g: Any, triples: Sequence[Sequence[int]]) -> Any:
        cells = written_out(context, candidates, triples)
        each_z = tf.broadcast_to(z[:, None, None], (*cells.shape[:3], z.shape[-1]))
        return tf.reduce_sum(g(tf.concat([cells, each_z], -1), training=training), 2)

    others = [triple for triple in combinations(range(9), 3) if triple not in LINES]
    lines = total(layer.line_relation, LINES)
    return lines + layer.other_weight * total(layer.other_relation, others)


def literal_wren(layer: Any, inputs: Sequence[Any], training: bool) -> Any:
    import tensorflow as tf

    pairs = written_out(inputs[0], inputs[1], list(product(range(9), repeat=2)))
    return tf.reduce_sum(layer.relation(pairs, training=training), 2)


def measure(
    name: str, literal: Callable[..., Any], batch: int, rounds: int
) -> tuple[dict[str, float], float]:
    """Returns the seconds of each side's step, and how far their outputs differ."""
    import tensorflow as tf

    from keras_relational import models
    from training.loop.optimization import build_optimizer

    layer, rng = models.build(name, "paper").get_layer("reasoner"), np.random.default_rng(0)
    shapes = [(batch, *(size or 8 for size in x.shape[1:])) for x in layer.input]
    inputs = [tf.constant(rng.normal(size=shape), tf.float32) for shape in shapes]
    # In inference, since dropout and batch statistics meet a shared tuple once and not 8 times.
    ours, expected = layer(inputs, training=False), literal(layer, inputs, training=False)
    difference = float(np.abs(ours - expected).max() / np.abs(expected).max())
    if not difference <= TOLERANCE:
        raise SystemExit(f"{name}: the layer and its equation differ by {difference:.1e}")
    weights = layer.trainable_variables
    optimizer = build_optimizer(Settings(**SOLVERS[name].recipes["paper"].settings))
    optimizer.build(weights)
    optimizer.learning_rate = 1e-6

    def step(relate: Callable[..., Any], inputs: list[Any]) -> Any:
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            loss = tf.reduce_mean(tf.square(relate(inputs, training=True)))
        of_weights, of_inputs = tape.gradient(loss, (weights, inputs))
        optimizer.apply(of_weights, weights)
        return of_inputs

    def compiled(relate: Callable[..., Any]) -> Callable[[], object]:
        function = tf.function(partial(step, relate), autograph=False)
        return lambda: function(inputs)[0].numpy()

    cases = {"ours": compiled(layer), "literal": compiled(partial(literal, layer))}
    return median_seconds(cases, rounds), difference


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch-size", type=int, help="default: the paper's")
    parser.add_argument("--rounds", type=int, default=3)
    flags = parser.parse_args()
    backend.start()
    from training.loop.devices import describe_cpu

    print(f"A training step of the relation layer, in float32; {describe_cpu()}\n")
    print("| model | batch | ours | literal | outputs differ by |\n|---|---|---|---|---|")
    gains = {}
    for name, literal in {"len": literal_len, "wren": literal_wren}.items():
        batch = flags.batch_size or SOLVERS[name].recipes["paper"].batch_size
        seconds, difference = measure(name, literal, batch, flags.rounds)
        times = " | ".join(f"{each * 1e3:,.0f} ms" for each in seconds.values())
        print(f"| `{name}` | {batch} | {times} | {difference:.0e} |", flush=True)
        gains[name] = seconds["literal"] / seconds["ours"]
    report("relations", gains)


if __name__ == "__main__":
    main()
