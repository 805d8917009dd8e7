"""Says why TensorFlow finds no GPU. Its own account of that is hidden with its start-up chatter."""

import os
import re
import subprocess
import sys
from importlib.metadata import distributions

_LIST_GPUS = "import tensorflow as tf; tf.config.list_physical_devices('GPU')"
_COMPLAINT = re.compile(r"\] (.*(?:dlopen|Could not load dynamic library|cuInit|cuda drivers).*)")


def has_cuda_packages() -> bool:
    """Tells whether pip has installed NVIDIA's libraries, as the `gpu` extra does."""
    return any(distributions(name="nvidia-cudnn-cu12"))


def why_no_gpu() -> list[str]:
    """Returns the next step, with TensorFlow's own complaints if the libraries are installed."""
    if not has_cuda_packages():
        return ['An NVIDIA GPU needs its driver and: pip install ".[gpu]"']
    talkative = {**os.environ, "TF_CPP_MIN_LOG_LEVEL": "0", "TF_CPP_VMODULE": "dso_loader=1"}
    done = subprocess.run(
        [sys.executable, "-c", _LIST_GPUS], capture_output=True, text=True, env=talkative
    )
    complaints = dict.fromkeys(_COMPLAINT.findall(done.stderr))
    return [
        "CUDA's packages are installed, so check the driver with nvidia-smi. If a library does not "
        'load, run: pip install --upgrade "tensorflow[and-cuda]"',
        *(f"TensorFlow says: {complaint}" for complaint in complaints),
    ]
