"""`python -m training.check`: lists the devices, and checks and times the step and its feed."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from serving.common import cli
from training.commands.flags import add_plugin_flag
from training.commands.job import Job
from training.commands.puzzle_command import plan_request
from training.commands.request import Request
from training.common import backend
from training.data.opening import GENERATED
from training.solvers.table import SIZES, SOLVERS

if TYPE_CHECKING:
    from training.tasks.task import Feeding

#: The most that the two steps' losses or updates may differ, as a share of their length.
TOLERANCE = 0.01
#: A fixed set feeds the step at the same rate whatever its size, so a small one is timed.
_TRIAL_SET = 2000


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


def _check(job: Job, seconds: float) -> bool:
    """Prints all that it finds, and returns whether XLA agrees with the plain step."""
    backend.start()
    from training.loop.batches import check_batch_fits
    from training.loop.devices import choose_devices, describe_devices
    from training.loop.rig import Rig, disagreement

    print(*describe_devices(), sep="\n", flush=True)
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

    for name, xla in (("plain", "off"), ("XLA", "on")):
        task = job.make_task()
        feeding = task.choose_feeding(devices.gpu, xla == "on", _TRIAL_SET, None)
        rig = Rig(task, replace(config, xla=xla))
        rate = rig.device_rate(seconds)
        print(f"\n{name}: {rate:,.0f} puzzles a second ({rig.devices.describe()})")
        if feeding:
            print(f"  {feeding.describe()}")
        host_rate = math.inf if rig.feeder.resident else rig.host_rate(seconds)
        print(f"  {feeding_advice(host_rate, rate, feeding, devices.gpu)}", flush=True)
    return agrees


def main(argv: Sequence[str] | None = None) -> int:
    parser = cli.Parser(
        "python -m training.check",
        "Lists the devices, checks that the XLA step agrees with the plain one on them, times "
        "both, and says whether the host can feed them. It exits with status 1 if they disagree.",
    )
    flag, count = parser.add_argument, cli.integer_from(1)
    add_plugin_flag(parser, "--model", list(SOLVERS), "slots")
    flag("--size", choices=SIZES, help="default: compact")
    flag("--data", default=GENERATED, metavar="generated|PATH|tfds", help="as for training.pgm")
    flag("--batch-size", type=count, metavar="N", help="default: the model's")
    flag("--replicas", type=count, metavar="N", help="N GPUs or logical CPUs; default: all GPUs")
    flag("--workers", type=cli.integer_from(0), metavar="N", help="as for training.pgm")
    flag("--set", action="append", default=[], metavar="KEY=VALUE", help="as for training.pgm")
    flag("--seconds", type=count, default=3, metavar="N", help="for each timing; default: 3")
    flags = parser.parse_args(argv)
    request = replace(Request.from_flags(flags), strategy="mirrored", curriculum="uniform")
    agrees = _check(plan_request("pgm", request), flags.seconds)
    if not agrees:
        cli.note("Train with --xla off on these devices.")
    return int(not agrees)


if __name__ == "__main__":
    cli.run(main)
