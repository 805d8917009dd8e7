"""`python -m training.sets`: learn the maximum of a set, and export the model."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from serving.common import cli
from training.commands.flags import add_loop_flags, add_model_flags
from training.commands.job import Job, deferred, new_job
from training.commands.request import Request
from training.data.number_sets import DESCRIPTION
from training.settings import SetSettings
from training.solvers.recipes import SET_MODELS, set_recipe


def parser() -> cli.Parser:
    parser = cli.Parser(
        "python -m training.sets",
        "Learns the maximum of 2 to 20 numbers below 100, tests on 2 to 40 numbers from 100 to "
        "200, and exports the model. The same command resumes.",
    )
    add_model_flags(parser, SET_MODELS)
    add_loop_flags(parser, SetSettings)
    return parser


def plan(argv: Sequence[str], root: Path | None = None) -> Job:
    """Turns flags into a job."""
    return plan_request(Request.from_flags(parser().parse_args(argv), argv), root)


def plan_request(request: Request, root: Path | None = None) -> Job:
    """Turns a request into a job. Without `out`, its folder is in `root`."""
    request = request.resolved("sets", SetSettings)
    model, size = request.model or SET_MODELS[0], request.size or "compact"
    request = replace(request, model=model, size=size, supervision="answers")
    request = request.placed(root, [model, size])
    recipe = set_recipe(model, size)
    settings = SetSettings(**request.settings_over(recipe.settings))
    task = deferred("training.tasks.sets:SetTask", model, settings)
    return new_job(request, task, recipe, settings, DESCRIPTION, settings.train_size)


def _summary(results: dict[str, Any]) -> str:
    return (
        f"test MSE {results['test_mse']:.2g} on {results['test_count']} sets; "
        f"{results['far_mse']:.2g} from 1,000 to 2,000; {results['wide_mse']:.2g} on sets of 400"
    )


if __name__ == "__main__":
    cli.run(lambda: plan(sys.argv[1:]).main(_summary))
