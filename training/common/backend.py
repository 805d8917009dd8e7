"""Sets up a training process: the libraries that it runs on, and its signals."""

import gc
import os
import platform
import signal
import sys
import threading
from contextlib import ExitStack
from importlib.util import find_spec
from typing import Any

from serving.common.errors import UserError
from serving.common.quiet import load_tensorflow

BACKENDS = ("tensorflow", "jax")

#: Works on Python 3.12 too, where the pygame that tf-agents pins, and never uses, cannot install.
_INSTALL_TF_AGENTS = (
    "pip install tf-keras gin-config gym==0.23.0 cloudpickle dm-tree decorator setuptools && "
    "pip install --no-deps tf-agents==0.18.0 tensorflow-probability==0.22.1"
)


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
        with ExitStack() as stack:
            if "tensorflow" not in sys.modules:
                # Its modules are never garbage, and searching them is a fifth of the import.
                gc.disable()
                stack.callback(gc.enable)
                stack.callback(gc.freeze)
            tensorflow = load_tensorflow()
        if backend != "tensorflow":
            tensorflow.config.set_visible_devices([], "GPU")


def require_tf_agents(what: str) -> None:
    if find_spec("tf_agents") is None:
        raise UserError(f"{what} needs tf-agents; install it with: {_INSTALL_TF_AGENTS}")


def set_xla_flag(flag: str, value: str) -> None:
    """Leaves a user's own value alone. XLA reads its flags when it first compiles."""
    flags = os.environ.get("XLA_FLAGS", "")
    if flag not in flags:
        os.environ["XLA_FLAGS"] = f"{flags} {flag}={value}".strip()


def handle_signals(stack: ExitStack, handler: Any, *numbers: int) -> None:
    """Sets a handler until `stack` is closed, if this is the main thread, which alone may."""
    if threading.current_thread() is threading.main_thread():
        for number in numbers:
            stack.callback(signal.signal, number, signal.signal(number, handler))
