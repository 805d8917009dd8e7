"""Starts the libraries that the training commands run on."""

import os
import platform
from importlib.util import find_spec

from serving.common.errors import UserError
from serving.common.quiet import load_tensorflow

BACKENDS = ("tensorflow", "jax")


def start(backend: str = "tensorflow") -> None:
    """Loads Keras's backend, whichever one the user's other work has set."""
    if backend == "jax" and find_spec("jax") is None:
        raise UserError('jax is not installed; run: pip install jax, or "jax[cuda13]" for a GPU')
    os.environ["KERAS_BACKEND"] = backend
    # TensorFlow would take all of a GPU's memory, and leave none for a second run.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    if (platform.system(), platform.machine()) == ("Linux", "x86_64"):
        # TensorFlow leaves oneDNN off on older processors, where it too speeds up convolutions.
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    # Keras imports TensorFlow wherever it finds it, so it is best loaded quietly first.
    if backend == "tensorflow" or find_spec("tensorflow"):
        tensorflow = load_tensorflow()
        if backend != "tensorflow":
            tensorflow.config.set_visible_devices([], "GPU")
