"""Reloads the harness's saved models under the backend that KERAS_BACKEND names.

It prints a JSON object with, for each case, "ok" or the error.
"""

import json
import sys
from pathlib import Path

import keras
import numpy as np

from tests.library.cases import CASES, assert_close, fit_changes_every_kernel

verdicts = {"backend": keras.backend.backend()}
for name, case in CASES.items():
    try:
        model = keras.saving.load_model(Path(sys.argv[1], f"{name}.keras"))
        expected = list(np.load(Path(sys.argv[1], f"{name}.npz")).values())
        assert_close(model(case.data()), expected)
        if verdicts["backend"] == "jax":
            fit_changes_every_kernel(case, jit_compile=True)
        verdicts[name] = "ok"
    except Exception as error:
        verdicts[name] = repr(error)
print(json.dumps(verdicts))
