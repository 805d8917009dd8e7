"""Loads TensorFlow without its start-up chatter."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

from serving.common.cores import cores
from serving.common.errors import UserError


@contextmanager
def held_stderr() -> Iterator[None]:
    """Drops what the process writes to standard error, native code too, unless the block fails."""
    sys.stderr.flush()
    with tempfile.TemporaryFile() as held, os.fdopen(os.dup(2), "wb") as original:
        os.dup2(held.fileno(), 2)
        try:
            yield
        except Exception:
            held.seek(0)
            original.write(held.read())
            raise
        finally:
            sys.stderr.flush()
            os.dup2(original.fileno(), 2)


def load_tensorflow() -> ModuleType:
    """Imports TensorFlow. `TF_CPP_MIN_LOG_LEVEL=0` or `1` brings its own messages back."""
    # It would take all of a GPU's memory, and leave none for anything else.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    if "tensorflow" not in sys.modules:  # its own count ignores a container's quota
        os.environ.setdefault("TF_NUM_INTRAOP_THREADS", str(cores()))
    try:
        if "tensorflow" in sys.modules or os.environ.get("TF_CPP_MIN_LOG_LEVEL") in ("0", "1"):
            import tensorflow
        else:
            os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
            with held_stderr():
                import tensorflow

                tensorflow.config.list_physical_devices()
            tensorflow.get_logger().setLevel("ERROR")
    except ModuleNotFoundError as error:
        raise UserError(f"{error.name} is not installed; run: pip install tensorflow") from error
    return tensorflow
