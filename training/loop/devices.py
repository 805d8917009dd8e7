"""Chooses the devices, the precision and whether to compile."""

import platform
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import keras

from serving.cores import cores
from serving.errors import UserError
from training.config import RunConfig


@dataclass(frozen=True)
class Devices:
    """Where and how the step runs.

    Attributes:
        strategy: TensorFlow's, or None under JAX.
        policy: The Keras dtype policy.
        hardware: The processors, in words.
    """

    strategy: Any
    xla: bool
    policy: str
    hardware: str

    @property
    def replicas(self) -> int:
        return self.strategy.num_replicas_in_sync if self.strategy else 1

    def scope(self) -> AbstractContextManager[Any]:
        """Returns the context in which variables are to be made."""
        return self.strategy.scope() if self.strategy else nullcontext()


def choose_devices(config: RunConfig) -> Devices:
    """Sets up the devices. Logical CPUs can only be made before TensorFlow's first operation."""
    if keras.backend.backend() == "jax":
        return jax_device(config.settings.precision)
    import tensorflow as tf

    gpus = tf.config.list_physical_devices("GPU")
    replicas = 1 if config.strategy == "default" else config.replicas or len(gpus) or 1
    if gpus and replicas > len(gpus):
        raise UserError(f"--replicas {replicas}: found only {len(gpus)} GPUs; ask for no more")
    if config.batch_size % replicas:
        raise UserError(
            f"a batch of {config.batch_size} does not divide among {replicas} replicas; "
            f"give a --batch-size that is a multiple of {replicas}"
        )
    details = [tf.config.experimental.get_device_details(gpu) for gpu in gpus[:replicas]]
    xla = bool(gpus) if config.xla == "auto" else config.xla == "on"
    if gpus:
        has_bfloat16 = all(gpu.get("compute_capability", (0,))[0] >= 8 for gpu in details)
        hardware = f"{replicas} x {details[0].get('device_name', 'GPU')}"
    else:
        # On a CPU only oneDNN's kernels use the bfloat16 instructions; XLA's do not.
        has_bfloat16 = not xla and cpu_has_bfloat16()
        hardware = describe_cpu()
    precision = config.settings.precision
    bfloat16 = has_bfloat16 if precision == "auto" else precision == "bfloat16"
    return Devices(
        strategy=_strategy(config.strategy, "GPU" if gpus else "CPU", replicas),
        xla=xla,
        policy="mixed_bfloat16" if bfloat16 else "float32",
        hardware=hardware,
    )


def cpu_has_bfloat16() -> bool:
    return bool({"avx512_bf16", "amx_bf16"} & set(_cpu("flags").split()))


def describe_cpu() -> str:
    return f"{_cpu('model name') or platform.machine()}, {cores()} cores"


def jax_device(precision: str) -> Devices:
    import jax

    device = jax.devices()[0]
    has_bfloat16 = float(getattr(device, "compute_capability", 0)) >= 8
    bfloat16 = has_bfloat16 if precision == "auto" else precision == "bfloat16"
    hardware = describe_cpu() if device.platform == "cpu" else f"1 x {device.device_kind}"
    return Devices(None, True, "mixed_bfloat16" if bfloat16 else "float32", hardware)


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


def _cpu(field: str) -> str:
    """Returns a field of Linux's description of the processor, or nothing elsewhere."""
    info = Path("/proc/cpuinfo")
    for line in info.read_text().splitlines() if info.exists() else ():
        name, _, value = line.partition(":")
        if name.strip() == field:
            return value.strip()
    return ""
