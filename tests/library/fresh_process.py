"""Checks saved models under the backend that KERAS_BACKEND names.

`python -m tests.library.fresh_process FOLDER [fit]` loads each model of the folder, and compares
its outputs with the stored ones. With `fit`, it then takes a training step, which must move its
weights. It prints a JSON object with, for each model, "ok" or the error.
"""

import json
import sys
import traceback
from pathlib import Path

# Keras would load TensorFlow too, which takes seconds and which these backends must not need.
sys.modules["tensorflow"] = None

# ruff: noqa: E402
import keras
import numpy as np

from tests.library.cases import assert_close, stored_call


def check(path, fit):
    model = keras.saving.load_model(path, compile=False)
    inputs, expected = stored_call(path, model)
    model.compile(jit_compile=keras.backend.backend() == "jax")
    outputs = model.predict_on_batch(inputs)
    assert_close(outputs, expected, 1e-3)
    if fit and model.trainable_weights:
        before = [weight.numpy().copy() for weight in model.trainable_weights]
        losses = keras.tree.map_structure(lambda _: "mse", outputs)
        model.compile(keras.optimizers.SGD(1e-3), losses)
        model.train_on_batch(
            inputs,
            keras.tree.map_structure(
                lambda y: y + np.random.default_rng(0).normal(size=y.shape), outputs
            ),
        )
        after = [weight.numpy() for weight in model.trainable_weights]
        assert all(np.isfinite(values).all() for values in after)
        assert not all(map(np.array_equal, before, after)), "no weight has moved"


if __name__ == "__main__":
    verdicts = {"backend": keras.backend.backend()}
    for path in sorted(Path(sys.argv[1]).glob("*.keras")):
        try:
            check(path, fit="fit" in sys.argv[2:])
            verdicts[path.stem] = "ok"
        except Exception:
            verdicts[path.stem] = traceback.format_exc()
    print(json.dumps(verdicts))
