"""Starts the libraries that the training commands run on."""

import gc
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib.util import find_spec

from serving.common.errors import UserError
from serving.common.quiet import load_tensorflow

BACKENDS = ("tensorflow", "jax")


def start(backend: str = "tensorflow") -> None:
    """Loads Keras's backend, whichever one the user's other work has set."""
    if backend == "jax" and find_spec("jax") is None:
        raise UserError('jax is not installed; run: pip install jax, or "jax[cuda12]" for a GPU')
    os.environ["KERAS_BACKEND"] = backend
    # JAX would take most of a GPU's memory, and leave too little for a second run.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    # XLA's newer CPU emitters stall where the step's random numbers are fused into its pictures.
    set_xla_flag("--xla_backend_extra_options", "xla_cpu_disable_new_fusion_emitters")
    if (platform.system(), platform.machine()) == ("Linux", "x86_64"):
        # TensorFlow leaves oneDNN off on older processors, where it too speeds up convolutions.
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    # Keras imports TensorFlow wherever it finds it, so it is best loaded quietly first.
    if backend == "tensorflow" or find_spec("tensorflow"):
        with nullcontext() if "tensorflow" in sys.modules else _kept_for_good():
            tensorflow = load_tensorflow()
        if backend != "tensorflow":
            tensorflow.config.set_visible_devices([], "GPU")


def set_xla_flag(flag: str, value: str) -> None:
    """Leaves a user's own value alone. XLA reads its flags when it first compiles."""
    flags = os.environ.get("XLA_FLAGS", "")
    if flag not in flags:
        os.environ["XLA_FLAGS"] = f"{flags} {flag}={value}".strip()


@contextmanager
def _kept_for_good() -> Iterator[None]:
    """Keeps the garbage collector from searching what a block makes, then or later.

    TensorFlow's modules live as long as the process, and searching them is a fifth of the import.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
