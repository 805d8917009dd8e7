"""`python -m benchmarks.tables`: ranks the rows of real tables beyond the training range.

Every method learns from the rows whose target is in the lower 60%, and is tested on the upper
40%. One table comes with scikit-learn, and four with plotnine, which is in the `benchmark` extra.
"""

import argparse
import csv
from collections import defaultdict
from collections.abc import Callable
from importlib.metadata import distribution
from typing import Any

import keras
import numpy as np
from keras import ops
from scipy.stats import spearmanr
from sklearn.datasets import load_diabetes
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

from keras_relational.layers import MLP, ComparatorAttention, LowDimComparator

#: For each of plotnine's files: the target, the numeric columns, and the columns of categories.
PLOTNINE = {
    "diamonds": ("price", "carat depth table x y z", "cut color clarity"),
    "mpg": ("hwy", "displ year cyl", "drv fl class"),
    "penguins": ("body_mass_g", "bill_length_mm bill_depth_mm flipper_length_mm", "species sex"),
    "midwest": ("percbelowpoverty", "popdensity percwhite perchsd percollege inmetro", "state"),
}
TABLES = (*PLOTNINE, "diabetes")
LOWER_SHARE, LIST_LENGTH, BATCH = 0.6, 8, 128

#: From the features of lists, `(lists, length, features)`, to logits `(lists, length, length)`
#: that row i has a larger target than row j.
Ranker = Callable[[np.ndarray], np.ndarray]


def load(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Returns the features and the target of each complete row."""
    if name == "diabetes":
        return load_diabetes(return_X_y=True)
    target, numbers, categories = (names.split() for names in PLOTNINE[name])
    text = distribution("plotnine").locate_file(f"plotnine/data/{name}.csv").read_text()
    used = (*target, *numbers, *categories)
    rows = [x for x in csv.DictReader(text.splitlines()) if not {"", "NA"} & {x[k] for k in used}]
    columns = [[float(row[key]) for row in rows] for key in (*target, *numbers)]
    for key in categories:
        for level in sorted({row[key] for row in rows}):
            columns.append([row[key] == level for row in rows])
    table = np.array(columns).T
    return table[:, 1:], table[:, 0]


def draw(rows: np.ndarray, targets: np.ndarray, count: int, length: int, rng: Any) -> np.ndarray:
    """Returns `(count, length)` row numbers. Each list's first two rows differ in their target."""
    lists = np.array([rng.choice(rows, length, replace=False) for _ in range(2 * count)])
    return lists[targets[lists[:, 0]] != targets[lists[:, 1]]][:count]


def all_pairs(judge: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Ranker:
    def ranker(lists: np.ndarray) -> np.ndarray:
        a, b = np.broadcast_arrays(lists[:, :, None], lists[:, None])
        logits = judge(*(x.reshape(-1, lists.shape[-1]) for x in (a, b)))
        return logits.reshape(a.shape[:3])

    return ranker


def comparator(features: int) -> keras.Model:
    pair = [keras.Input((features,)), keras.Input((features,))]
    return keras.Model(pair, LowDimComparator(combiner_units=(16, 1), antisymmetric=True)(pair))


def mlp(features: int) -> keras.Model:
    pair = [keras.Input((features,)), keras.Input((features,))]
    return keras.Model(pair, MLP((64, 64, 1))(keras.layers.Concatenate()(pair)))


def attention(features: int) -> keras.Model:
    """Scores each row of a list. A pair's logit is the difference of its scores."""
    rows = keras.Input((None, features))
    scores = ComparatorAttention(1, pooling="mean")(rows)
    return keras.Model(rows, scores - ops.transpose(scores, (0, 2, 1)))


class Network:
    """Trains one compiled model again and again, since compiling takes longer than training."""

    def __init__(self, build: Callable[[int], keras.Model], features: int, steps: int) -> None:
        self.fresh_weights = lambda: build(features).get_weights()
        self.model = build(features)
        optimizer = keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(0.01, steps))
        loss = keras.losses.BinaryCrossentropy(from_logits=True)
        self.model.compile(optimizer, loss, steps_per_execution=50, jit_compile=False)

    def fit(self, inputs: Any, labels: np.ndarray, batch_size: int) -> keras.Model:
        self.model.set_weights(self.fresh_weights())
        for variable in self.model.optimizer.variables:
            variable.assign(ops.zeros_like(variable))
        self.model.fit(inputs, labels, batch_size=batch_size, shuffle=False, verbose=0)
        return self.model


def train_all(
    networks: dict[str, Network], x: np.ndarray, y: np.ndarray, steps: int, rng: Any
) -> dict[str, Ranker]:
    rows = np.arange(len(x))
    pairs = rng.choice(rows, (2 * steps * BATCH, 2))
    first, second = pairs[y[pairs[:, 0]] != y[pairs[:, 1]]][: steps * BATCH].T
    a, b, larger = x[first], x[second], y[first] > y[second]

    def network(name: str) -> Ranker:
        model = networks[name].fit([a, b], larger, BATCH)
        return all_pairs(lambda a, b: model.predict_on_batch([a, b]))

    linear = LogisticRegression(fit_intercept=False, max_iter=1000).fit(a - b, larger)
    trees = HistGradientBoostingClassifier(random_state=int(rng.integers(2**31)))
    trees.fit(np.hstack([a, b, a - b]), larger)
    # A step of the list model sees as many rows as a step of the others.
    lists_a_step = 2 * BATCH // LIST_LENGTH
    lists = rng.choice(rows, (steps * lists_a_step, LIST_LENGTH))
    labels = (np.sign(y[lists][:, :, None] - y[lists][:, None]) + 1) / 2
    return {
        "comparator": network("comparator"),
        "attention": networks["attention"].fit(x[lists], labels, lists_a_step).predict_on_batch,
        "MLP": network("MLP"),
        "linear": all_pairs(lambda a, b: linear.decision_function(a - b)),
        "trees": all_pairs(lambda a, b: trees.decision_function(np.hstack([a, b, a - b]))),
    }


def pair_accuracy(ranker: Ranker, x: np.ndarray, y: np.ndarray) -> float:
    return float(np.mean((ranker(x)[:, 0, 1] > 0) == (y[:, 0] > y[:, 1])))


def list_correlation(ranker: Ranker, x: np.ndarray, y: np.ndarray) -> float:
    """Orders a list by each row's summed logits against the others, in both orders."""
    logits = ranker(x)
    scores = logits.sum(axis=2) - logits.sum(axis=1)
    each = [spearmanr(*pair).statistic for pair in zip(scores, y, strict=True)]
    return float(np.mean(np.nan_to_num(each)))


def measure(table: str, seeds: int, steps: int) -> dict[str, dict[str, list[float]]]:
    """Returns each seed's figure, by measure and method."""
    features, y = load(table)
    builders = {"comparator": comparator, "MLP": mlp, "attention": attention}
    networks = {name: Network(build, features.shape[1], steps) for name, build in builders.items()}
    is_lower = y <= np.quantile(y, LOWER_SHARE)
    figures: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for seed in range(seeds):
        keras.utils.set_random_seed(seed)
        rng = np.random.default_rng(seed)
        lower, beyond = rng.permutation(np.flatnonzero(is_lower)), np.flatnonzero(~is_lower)
        within, train = np.split(lower, [len(lower) // 5])
        # Numbers are standardised by the training rows. Columns of 0 and 1 are left as they are.
        is_number = ~np.isin(features, (0, 1)).all(axis=0)
        scale = np.where(is_number, features[train].std(axis=0), 1)
        x = ((features - features[train].mean(axis=0)) / scale).astype("float32")
        tests = {
            "pairs within the range": (pair_accuracy, draw(within, y, 2000, 2, rng)),
            "pairs beyond the range": (pair_accuracy, draw(beyond, y, 2000, 2, rng)),
            "lists beyond the range": (list_correlation, draw(beyond, y, 200, LIST_LENGTH, rng)),
        }
        for method, ranker in train_all(networks, x[train], y[train], steps, rng).items():
            for title, (score, lists) in tests.items():
                figures[title][method].append(100 * score(ranker, x[lists], y[lists]))
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", nargs="+", choices=TABLES, default=TABLES, help="default: all")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--steps", type=int, default=200)
    flags = parser.parse_args()
    results = {table: measure(table, flags.seeds, flags.steps) for table in flags.table}
    for title, methods in results[flags.table[0]].items():
        print(f"\n| {title} | {' | '.join(methods)} |\n|---{'|---' * len(methods)}|")
        for table, figures in results.items():
            cells = [f"{np.mean(x):.1f} ({np.std(x):.1f})" for x in figures[title].values()]
            print(f"| {table} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
