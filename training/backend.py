"""Starts the libraries that the training commands run on."""

import os

from serving.quiet import load_tensorflow


def start() -> None:
    """Loads TensorFlow as Keras's backend, whichever one the user's other work has set."""
    os.environ["KERAS_BACKEND"] = "tensorflow"
    load_tensorflow()
