"""`python -m training.sets`: learn the maximum of a set, and export the model."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from serving.common import cli
from training.commands.flags import add_loop_flags, add_model_flag, add_size_flag
from training.commands.job import Job, configure, run_name
from training.commands.request import Request
from training.commands.resuming import resumed
from training.common.overrides import checked
from training.data.number_sets import DESCRIPTION
from training.runs.run_folder import RunFolder
from training.settings import SetSettings
from training.solvers.recipes import SET_MODELS, set_recipe

if TYPE_CHECKING:
    from training.tasks.task import Task


def parser() -> cli.Parser:
    parser = cli.Parser(
        "python -m training.sets",
        "Learns the maximum of 2 to 20 numbers below 100, tests on 2 to 40 numbers from 100 to "
        "200, and exports the model. The same command resumes.",
    )
    add_model_flag(parser, SET_MODELS)
    add_size_flag(parser)
    add_loop_flags(parser, SetSettings)
    return parser


def plan(argv: Sequence[str], root: Path | None = None) -> Job:
    """Turns flags into a job."""
    return plan_request(Request.from_flags(parser().parse_args(argv), argv), root)


def plan_request(request: Request, root: Path | None = None) -> Job:
    """Turns a request into a job. Without `out`, its folder is in `root`."""
    words, request = request.words(), resumed(request, "sets", request.out)
    model, size = request.model or SET_MODELS[0], request.size or "compact"
    overrides = checked(request.settings, SetSettings)
    rare = {**overrides, "batch_size": request.batch_size}
    out = request.out or (root or "runs") / run_name(["sets", model, size], request.seed, rare)
    request = resumed(request, "sets", out)
    recipe = set_recipe(model, size)
    settings = SetSettings(**{**request.stored.get("settings", recipe.settings), **overrides})
    config = configure(
        "sets",
        words,
        replace(request, model=model, size=size),
        recipe,
        settings.train_size,
        data=DESCRIPTION,
        supervision="answers",
        settings=settings,
    )

    def make_task() -> "Task":
        from training.tasks.sets import SetTask

        return SetTask(model, settings)

    unread = {key: why for key, why in settings.unread().items() if key in overrides}
    return Job(config, RunFolder(out), make_task, unread=unread)


def main(argv: Sequence[str] | None = None) -> int:
    job = plan(sys.argv[1:] if argv is None else argv)
    job.warn_of_unread()
    results = job.run()
    job.announce(
        f"test MSE {results['test_mse']:.2g} on {results['test_count']} sets; "
        f"{results['far_mse']:.2g} from 1,000 to 2,000; {results['wide_mse']:.2g} on sets of 400"
    )
    return 0


if __name__ == "__main__":
    cli.run(main)
