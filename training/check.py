"""`python -m training.check`: lists the devices, and checks and times the step and its feed."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np

from serving.common import cli
from training.commands.job import Job
from training.commands.puzzle_command import plan_request
from training.commands.request import Request
from training.common import backend, plugins
from training.data.opening import GENERATED
from training.loop.missing_gpu import why_no_gpu
from training.runs.config import RunConfig
from training.solvers.table import SIZES, SOLVERS

if TYPE_CHECKING:
    from training.tasks.task import Feeding, Task

#: The most that the two steps' losses or updates may differ, as a share of their length.
TOLERANCE = 0.01
_XLA = {"plain": "off", "XLA": "on"}
#: A fixed set feeds the step at the same rate whatever its size, so a small one is timed.
_TRIAL_SET = 2000


def disagreement(task: "Task", config: RunConfig) -> dict[str, float]:
    """Returns how far XLA's losses and updates are from the plain step's, in true float32."""
    from training.common.precision import true_float32

    # With these settings an update is the gradient itself.
    settings = replace(
        config.settings, optimizer="sgd", momentum=0.0, clip_norm=0.0, precision="float32"
    )
    bare = replace(config, settings=settings)
    with true_float32():
        plain, xla = (_first_step(task, replace(bare, xla=mode)) for mode in _XLA.values())
    return {x: float(np.linalg.norm(xla[x] - plain[x]) / np.linalg.norm(plain[x])) for x in plain}


def _first_step(task: "Task", config: RunConfig) -> dict[str, np.ndarray]:
    from training.loop.rig import Rig

    rig = Rig(task, config, dropout=False, most_steps=1)
    before = rig.step.get_state().weights
    (outcome,) = rig.train(rig.examples(), rate=1.0)
    objective_by_category = outcome.sums[1]
    return {"losses": objective_by_category, "updates": rig.step.get_state().weights - before}


def feeding_advice(host: float, devices: float, feeding: "Feeding | None", gpu: bool) -> str:
    """Compares the puzzles a second that the host makes with those that the devices take."""
    if feeding and feeding.on_device and feeding.train_size:
        return "The host can feed the devices: they hold the training set, and it sends nothing."
    if host >= devices:
        verdict = f"The host can feed the devices: it makes {host:,.0f} puzzles a second."
        return verdict if gpu else f"{verdict} It does so on the cores that also train."
    if feeding is None:
        remedy = "Raise --workers, or use a machine with more cores."
    elif feeding.on_device:
        remedy = "Use --set train_size=1200000, or raise --workers."
    else:
        remedy = "Use --set drawing=device, and --set train_size=1200000 if that is not enough."
    return f"The host CANNOT feed the devices: it makes only {host:,.0f} puzzles a second. {remedy}"


def describe_devices() -> list[str]:
    import keras
    import tensorflow as tf

    from training.loop.devices import describe_cpu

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


def _check_agreement(job: Job) -> bool:
    from training.loop.batches import check_batch_fits
    from training.loop.devices import choose_devices

    config, task = job.config, job.make_task()
    devices = choose_devices(config)
    check_batch_fits(task, config, devices)
    task.choose_feeding(devices.gpu, True, _TRIAL_SET, None)
    print(f"\n{config.model} ({config.size}) on one batch of {config.batch_size}, without dropout")
    gaps = disagreement(task, config)
    agrees = all(gap <= TOLERANCE for gap in gaps.values())
    found = " and ".join(f"{name} differ by {gap:.0e}" for name, gap in gaps.items())
    verdict = "agrees with" if agrees else "DISAGREES with"
    print(f"XLA {verdict} the plain step: {found}; the limit is {TOLERANCE:.0e}", flush=True)
    return agrees


def _time_feeding(job: Job, name: str, seconds: float) -> None:
    from training.loop.devices import choose_devices
    from training.loop.rig import Rig

    config, task = replace(job.config, xla=_XLA[name]), job.make_task()
    devices = choose_devices(config)
    feeding = task.choose_feeding(devices.gpu, devices.xla, _TRIAL_SET, None)
    rig = Rig(task, config)
    rate = rig.device_rate(seconds)
    print(f"\n{name}: {rate:,.0f} puzzles a second ({devices.describe()})")
    if feeding:
        print(f"  {feeding.describe()}")
    host_rate = np.inf if rig.feeder.resident else rig.host_rate(seconds)
    print(f"  {feeding_advice(host_rate, rate, feeding, devices.gpu)}", flush=True)


def main(argv: Sequence[str] | None = None) -> int:
    parser = cli.Parser(
        "python -m training.check",
        "Lists the devices, checks that the XLA step agrees with the plain one on them, times "
        "both, and says whether the host can feed them. It exits with status 1 if they disagree.",
    )
    flag, count = parser.add_argument, cli.integer_from(1)
    model = plugins.or_one_of(list(SOLVERS))
    flag("--model", type=model, metavar="NAME", help="as for training.pgm; default: slots")
    flag("--size", choices=SIZES, help="default: compact")
    flag("--data", default=GENERATED, metavar="generated|PATH|tfds", help="as for training.pgm")
    flag("--batch-size", type=count, metavar="N", help="default: the model's")
    flag("--replicas", type=count, metavar="N", help="N GPUs or logical CPUs; default: all GPUs")
    flag("--workers", type=cli.integer_from(0), metavar="N", help="as for training.pgm")
    flag("--set", action="append", default=[], metavar="KEY=VALUE", help="as for training.pgm")
    flag("--seconds", type=count, default=3, metavar="N", help="for each timing; default: 3")
    flags = parser.parse_args(argv)
    request = replace(Request.from_flags(flags), strategy="mirrored", curriculum="uniform")
    job = plan_request("pgm", request)

    backend.start()
    print(*describe_devices(), sep="\n", flush=True)
    agrees = _check_agreement(job)
    for name in _XLA:
        _time_feeding(job, name, flags.seconds)
    if not agrees:
        cli.note("Train with --xla off on these devices.")
    return int(not agrees)


if __name__ == "__main__":
    cli.run(main)
