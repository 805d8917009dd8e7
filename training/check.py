"""`python -m training.check`: lists the devices, and checks and times the compiled step on them."""

import statistics
import time
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np

from serving.common import cli
from training.commands.puzzle_command import plan
from training.common import backend
from training.runs.config import RunConfig

if TYPE_CHECKING:
    from training.tasks.task import Task

#: The most that the two steps' losses or updates may differ, as a share of their length.
TOLERANCE = 0.01
_XLA = {"plain": "off", "XLA": "on"}


class Rig:
    """The training step of a run, with one batch that is ready on the devices."""

    def __init__(self, task: "Task", config: RunConfig) -> None:
        import keras

        from training.common.precision import architecture_of
        from training.loop.backends.assembly import assemble
        from training.loop.batches import training_batch
        from training.loop.devices import choose_devices
        from training.runs import weights

        keras.utils.set_random_seed(config.seed)
        self.devices, first = choose_devices(config), task.build_model()
        architecture = _without_dropout(architecture_of(first))
        self.model, _, self.step = assemble(task, architecture, self.devices, config.settings)
        weights.assign(self.model.weights, first.get_weights())
        mixture = np.full(len(task.categories), 1 / len(task.categories))
        self._shards = self.step.shard(training_batch(task, mixture, config.batch_size, 0, 0))

    def first_step(self) -> dict[str, np.ndarray]:
        before = self._weights()
        losses = self.step.train(self._shards, 1.0).objective
        return {"losses": losses, "updates": self._weights() - before}

    def seconds_a_step(self, budget: float) -> float:
        """Returns the median, after a first step that traces and compiles."""
        times: list[float] = []
        while len(times) < 4 or sum(times[1:]) < budget:
            started = time.perf_counter()
            self.step.train(self._shards, 1e-5)
            times.append(time.perf_counter() - started)
        return statistics.median(times[1:])

    def _weights(self) -> np.ndarray:
        return np.concatenate([np.ravel(x.numpy()) for x in self.model.trainable_variables])


def _without_dropout(value: Any) -> Any:
    """XLA may draw other masks from the same seed."""
    if isinstance(value, list):
        return [_without_dropout(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value.get("class_name") == "Dropout":
        return value | {"config": value["config"] | {"rate": 0.0}}
    return {key: 0.0 if key == "dropout" else _without_dropout(x) for key, x in value.items()}


def disagreement(task: "Task", config: RunConfig) -> dict[str, float]:
    """Returns how far XLA's losses and updates are from the plain step's, in true float32."""
    from training.common.precision import true_float32

    # With these settings an update is the gradient itself.
    settings = replace(
        config.settings, optimizer="sgd", momentum=0.0, clip_norm=0.0, precision="float32"
    )
    bare = replace(config, settings=settings)
    with true_float32():
        plain, xla = (Rig(task, replace(bare, xla=mode)).first_step() for mode in _XLA.values())
    return {x: float(np.linalg.norm(xla[x] - plain[x]) / np.linalg.norm(plain[x])) for x in plain}


def describe_devices() -> list[str]:
    import keras
    import tensorflow as tf

    from training.loop.devices import describe_cpu

    teacher = "installed" if find_spec("tf_agents") else "not installed, so there is no teacher"
    lines = [f"TensorFlow {tf.__version__}, Keras {keras.__version__}; tf-agents is {teacher}"]
    lines.append(f"CPU: {describe_cpu()}")
    gpus = tf.config.list_physical_devices("GPU")
    for index, gpu in enumerate(gpus):
        name = tf.config.experimental.get_device_details(gpu).get("device_name", gpu.name)
        lines.append(f"GPU {index}: {name}")
    if not gpus:
        lines.append('GPU: none found. An NVIDIA GPU needs its driver and: pip install ".[gpu]"')
    return lines


def main(argv: Sequence[str] | None = None) -> int:
    parser = cli.Parser(
        "python -m training.check",
        "Lists the devices, checks that the XLA step agrees with the plain one on them, and "
        "times both. It exits with status 1 if they disagree, and writes no file.",
    )
    flag, count = parser.add_argument, cli.integer_from(1)
    flag("--model", metavar="NAME", help="as for training.pgm; default: slots")
    flag("--size", choices=("compact", "paper"), help="default: compact")
    flag("--batch-size", type=count, metavar="N", help="default: the model's")
    flag("--replicas", type=count, metavar="N", help="N GPUs or logical CPUs; default: all GPUs")
    flag("--seconds", type=count, default=3, metavar="N", help="to time each step for; default: 3")
    flags = vars(parser.parse_args(argv))
    seconds = flags.pop("seconds")
    given = [f"--{name.replace('_', '-')}={value}" for name, value in flags.items() if value]
    job = plan("pgm", [*given, "--strategy=mirrored", "--curriculum=uniform", "--workers=0"])
    backend.start()
    print(*describe_devices(), sep="\n", flush=True)
    config, task = job.config, job.make_task()
    print(f"\n{config.model} ({config.size}) on one batch of {config.batch_size}, without dropout")
    gaps = disagreement(task, config)
    agrees = all(gap <= TOLERANCE for gap in gaps.values())
    found = " and ".join(f"{name} differ by {gap:.0e}" for name, gap in gaps.items())
    verdict = "agrees with" if agrees else "DISAGREES with"
    print(f"XLA {verdict} the plain step: {found}; the limit is {TOLERANCE:.0e}", flush=True)
    for name, mode in _XLA.items():
        rig = Rig(task, replace(config, xla=mode))
        rate, replicas = config.batch_size / rig.seconds_a_step(seconds), rig.devices.replicas
        setting = f"{rig.devices.policy}, {replicas} replica{'s' * (replicas > 1)}"
        print(f"{name}: {rate:,.0f} puzzles a second ({setting})", flush=True)
    if not agrees:
        cli.note("Train with --xla off on these devices.")
    return int(not agrees)


if __name__ == "__main__":
    cli.run(main)
