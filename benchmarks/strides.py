"""`python -m benchmarks.strides`: how much each encoder learns in the same time.

Speed alone would pick the coarsest strides, so each one is trained on attribute labels for
`--seconds`, drawing included, and then measured on validation puzzles.
"""

import argparse
import time
from itertools import count
from typing import Any

import numpy as np

from training.common import backend
from training.data.pgm.scene import ATTRIBUTE_BITS
from training.data.source import Batch
from training.families.opening import open_source
from training.settings import Settings

BATCH = 16
#: Changes to the compact models' own encoder.
ENCODERS: dict[str, dict[str, Any]] = {
    "10, 2, 1, 1 (the compact models')": {},
    "5, 4, 1, 1": {
        "filters": (16, 64, 64, 128),
        "kernel_sizes": (5, 4, 2, 1),
        "strides": (5, 4, 1, 1),
    },
    "8, 2, 2": {"filters": (32, 48, 128), "kernel_sizes": (8, 3, 3), "strides": (8, 2, 2)},
    "2, 2, 2, 2 at 80 px (the papers')": {
        "filters": (32, 32, 64, 64),
        "kernel_sizes": 3,
        "strides": 2,
        "downsample": 2,
        "spatial_channels": None,
    },
}


def _panels_and_labels(batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    return np.concatenate(list(batch.inputs.values()), axis=1), batch.labels["attributes"]


def measure(changes: dict[str, Any], seconds: float, policy: str) -> tuple[float, float]:
    """Returns the puzzles trained on in a second, and the validation loss reached."""
    import keras

    from keras_relational import models
    from keras_relational.layers import PanelEncoder
    from training.common.threads import map_ahead
    from training.loop.optimization import build_optimizer, learning_rate

    source, settings = open_source("pgm"), Settings()
    config = models.build("comparator").get_layer("encoder").get_config()
    config |= {"units": (*config["units"][:-1], ATTRIBUTE_BITS), "dtype": policy, **changes}
    model = keras.Sequential([keras.Input((16, 160, 160), dtype="uint8"), PanelEncoder(**config)])
    model.compile(build_optimizer(settings), keras.losses.BinaryCrossentropy(from_logits=True))

    def batch(start: int) -> tuple[np.ndarray, np.ndarray]:
        return _panels_and_labels(source.take("train", range(start, start + BATCH)))

    model.train_on_batch(*batch(0))
    started, steps = time.perf_counter(), 0
    for panels, labels in map_ahead(batch, count(BATCH, BATCH), threads=1):
        if (done := (time.perf_counter() - started) / seconds) >= 1:
            break
        model.optimizer.learning_rate = learning_rate(settings, done, 0)
        model.train_on_batch(panels, labels)
        steps += 1
    loss = model.evaluate(*_panels_and_labels(source.take("val", range(290))), verbose=0)
    return steps * BATCH / seconds, loss


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--policy", default="mixed_bfloat16")
    flags = parser.parse_args()
    backend.start()
    import keras

    from training.loop.devices import describe_cpu

    print(f"{flags.seconds:g} s each, {flags.policy}, seed {flags.seed}; {describe_cpu()}\n")
    print("| strides | puzzles a second | attribute loss |\n|---|---|---|")
    for name, changes in ENCODERS.items():
        keras.utils.set_random_seed(flags.seed)
        rate, loss = measure(changes, flags.seconds, flags.policy)
        print(f"| {name} | {rate:.0f} | {loss:.3f} |", flush=True)


if __name__ == "__main__":
    main()
