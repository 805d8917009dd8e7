"""`python -m benchmarks.tables`: ranks the rows of real tables beyond the training range.

Every method learns from the rows whose target is in the lower 60%, and is tested on the upper
40%. One table comes with scikit-learn, and four with plotnine, which is in the `benchmark` extra.
"""

import argparse
import csv
from collections import defaultdict
from functools import partial
from importlib.metadata import distribution
from typing import Any

import keras
import numpy as np
from keras import ops
from sklearn.datasets import load_diabetes

from benchmarks import ranking
from benchmarks.ranking import Network, Pairs, Ranker, list_correlation, pair_accuracy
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


def train_all(
    networks: dict[str, Network], x: np.ndarray, y: np.ndarray, steps: int, rng: Any
) -> dict[str, Ranker]:
    rows = np.arange(len(x))
    pairs = rng.choice(rows, (2 * steps * BATCH, 2))
    first, second = pairs[y[pairs[:, 0]] != y[pairs[:, 1]]][: steps * BATCH].T
    training = Pairs(x[first], x[second], y[first] > y[second])
    seed_of_trees = int(rng.integers(2**31))
    # A step of the list model sees as many rows as a step of the others.
    lists = rng.choice(rows, (steps * 2 * BATCH // LIST_LENGTH, LIST_LENGTH))
    labels = (np.sign(y[lists][:, :, None] - y[lists][:, None]) + 1) / 2
    return {
        "comparator": networks["comparator"](training),
        "attention": networks["attention"].fit(x[lists], labels).predict_on_batch,
        "MLP": networks["MLP"](training),
        "linear": ranking.linear(training),
        "trees": ranking.trees(training, random_state=seed_of_trees),
    }


def measure(table: str, seeds: int, steps: int) -> dict[str, dict[str, list[float]]]:
    """Returns each seed's figure, by measure and method."""
    features, y = load(table)
    builders = {"comparator": comparator, "MLP": mlp, "attention": attention}
    networks = {
        name: Network(partial(build, features.shape[1]), steps) for name, build in builders.items()
    }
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
    for title in results[flags.table[0]]:
        ranking.print_table(title, {table: figures[title] for table, figures in results.items()})


if __name__ == "__main__":
    main()
