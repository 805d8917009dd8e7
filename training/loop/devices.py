"""Finds and chooses the devices, the precision and whether to compile."""

import os
import platform
import re
import subprocess
import sys
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import keras

from serving.common.cores import cores
from serving.common.errors import UserError
from training.common.backend import set_xla_flag
from training.loop.team import MULTI_WORKER, Team
from training.runs.config import RunConfig

_LIST_GPUS = "import tensorflow as tf; tf.config.list_physical_devices('GPU')"
_COMPLAINT = re.compile(r"\] (.*(?:dlopen|Could not load dynamic library|cuInit|cuda drivers).*)")


@dataclass(frozen=True)
class Devices:
    """Where and how the step runs.

    Attributes:
        strategy: TensorFlow's distribution strategy. JAX uses one device, and has none.
        gpu: Whether the devices are GPUs.
        policy: The Keras dtype policy.
        hardware: The processors, in words.
        team: The processes that the replicas are shared among.
    """

    strategy: Any
    gpu: bool
    xla: bool
    policy: str
    hardware: str
    team: Team = field(default_factory=Team)

    @property
    def replicas(self) -> int:
        return self.strategy.num_replicas_in_sync if self.strategy else 1

    @property
    def own_replicas(self) -> int:
        """How many of the replicas are this process's."""
        return self.replicas // self.team.size

    def describe(self) -> str:
        replicas = "1 replica" if self.replicas == 1 else f"{self.replicas} replicas"
        if self.team.size > 1:
            replicas += f" on {self.team.size} workers"
        return f"{self.hardware}, {replicas}, {self.policy}, XLA {'on' if self.xla else 'off'}"


def choose_devices(config: RunConfig) -> Devices:
    """Sets up the devices. Logical CPUs can only be made before TensorFlow's first operation."""
    if keras.backend.backend() == "jax":
        return jax_device(config.settings.precision)
    import tensorflow as tf

    gpus = tf.config.list_physical_devices("GPU")
    kind, workers = "GPU" if gpus else "CPU", None
    if config.strategy == MULTI_WORKER:
        from training.loop.multi_worker import connect

        workers = connect()
        replicas = workers.strategy.num_replicas_in_sync
        if config.replicas not in (None, replicas):
            raise UserError(
                f"--replicas {config.replicas}: the workers have {replicas} in all; leave it out"
            )
    else:
        replicas = 1 if config.strategy == "default" else config.replicas or len(gpus) or 1
        if gpus and replicas > len(gpus):
            raise UserError(f"--replicas {replicas}: found only {len(gpus)} GPUs; ask for no more")
    if config.batch_size % replicas:
        raise UserError(
            f"a batch of {config.batch_size} does not divide among {replicas} replicas; "
            f"give a --batch-size that is a multiple of {replicas}"
            + (f", and --replicas {replicas} for the β-VAE" if config.supervision == "none" else "")
        )
    details = [tf.config.experimental.get_device_details(gpu) for gpu in gpus[:replicas]]
    # On a CPU, XLA's kernels are slower than oneDNN's.
    xla = bool(gpus) if config.xla == "auto" else config.xla == "on"
    if gpus:
        fastest = gpu_precision(min(gpu.get("compute_capability", (0,))[0] for gpu in details))
        hardware = f"{replicas} x {details[0].get('device_name', 'GPU')}"
    else:
        # On a CPU only oneDNN's kernels use the bfloat16 instructions; XLA's do not.
        has_bfloat16 = {"avx512_bf16", "amx_bf16"} & set(_cpu("flags").split())
        fastest = "bfloat16" if has_bfloat16 and not xla else "float32"
        hardware = describe_cpu()
    strategy = workers.strategy if workers else _strategy(config.strategy, kind, replicas)
    team = workers or Team()
    policy = team.from_chief(lambda: _policy(config.settings.precision, fastest))
    if xla and not gpus and policy == "mixed_bfloat16":
        # XLA hands a CPU's products and sums to YNNPACK, which gets some wrong in bfloat16.
        set_xla_flag("--xla_cpu_experimental_ynn_fusion_type", "")
    return Devices(strategy, bool(gpus), xla, policy, hardware, team)


def gpu_precision(capability: float) -> str:
    """Returns what `auto` means on a GPU. Before compute capability 7, float16 gains little."""
    return "bfloat16" if capability >= 8 else "float16" if capability >= 7 else "float32"


def has_cuda_packages() -> bool:
    """Tells whether pip has installed NVIDIA's libraries, as the `gpu` extra does."""
    return any(distributions(name="nvidia-cudnn-cu12"))


def describe_cpu() -> str:
    return f"{_cpu('model name') or platform.machine()}, {cores()} cores"


def describe_devices() -> list[str]:
    import tensorflow as tf

    teacher = "installed" if find_spec("tf_agents") else "not installed, so NumPy runs the teacher"
    lines = [f"TensorFlow {tf.__version__}, Keras {keras.__version__}; tf-agents is {teacher}"]
    lines.append(f"CPU: {describe_cpu()}")
    gpus = tf.config.list_physical_devices("GPU")
    for index, gpu in enumerate(gpus):
        name = tf.config.experimental.get_device_details(gpu).get("device_name", gpu.name)
        lines.append(f"GPU {index}: {name}")
    if not gpus:
        lines += ["GPU: none found.", *(f"  {line}" for line in why_no_gpu())]
    return lines


def why_no_gpu() -> list[str]:
    """Returns the next step, with the complaints that TensorFlow's quiet start has hidden."""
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


def jax_device(precision: str) -> Devices:
    import jax

    device = jax.devices()[0]
    capability = getattr(device, "compute_capability", 0)
    policy = _policy(precision, gpu_precision(float(capability)))
    hardware = describe_cpu() if device.platform == "cpu" else f"1 x {device.device_kind}"
    return Devices(None, device.platform != "cpu", True, policy, hardware)


def _policy(precision: str, fastest: str) -> str:
    chosen = fastest if precision == "auto" else precision
    return chosen if chosen == "float32" else f"mixed_{chosen}"


@cache
def _strategy(name: str, kind: str, replicas: int) -> Any:
    """A process keeps its strategy, since a second one would reuse the first's collective keys."""
    import tensorflow as tf

    if name == "default":
        return tf.distribute.get_strategy()
    if kind == "CPU" and replicas > 1:
        logical = [tf.config.LogicalDeviceConfiguration()] * replicas
        tf.config.set_logical_device_configuration(
            tf.config.list_physical_devices(kind)[0], logical
        )
    return tf.distribute.MirroredStrategy([f"{kind}:{index}" for index in range(replicas)])


def _cpu(key: str) -> str:
    """Returns a field of Linux's description of the processor, or nothing elsewhere."""
    info = Path("/proc/cpuinfo")
    found = info.exists() and re.search(rf"^{key}\s*:(.*)", info.read_text(), re.MULTILINE)
    return found[1].strip() if found else ""
