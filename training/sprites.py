"""`python -m training.sprites`: learn to compare two sprites, and export the model."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from serving.common import cli
from serving.common.errors import UserError
from serving.evaluation import wilson_interval
from training.commands.flags import (
    add_loop_flags,
    add_model_flag,
    add_pretraining_flags,
    add_size_flag,
)
from training.commands.job import Job, configure, run_name
from training.commands.pretraining import pretrained
from training.commands.request import Request
from training.commands.resuming import resumed
from training.common import plugins
from training.common.overrides import checked
from training.data.opening import GENERATED, open_sprites
from training.data.sprites.pairs import ATTRIBUTES, Gallery
from training.data.unlabelled import TintedSprites
from training.runs.run_folder import RunFolder
from training.settings import SpriteSettings
from training.solvers.recipes import SPRITE_MODELS, sprite_recipe

if TYPE_CHECKING:
    from training.tasks.task import Task

_COMPARATOR_KEYS = {"projection_dim", "comparison", "hidden"}
_ENCODER_KEYS = {"encoder", "latents", "pretrain_steps"}


def parser() -> cli.Parser:
    parser = cli.Parser(
        "python -m training.sprites",
        "Pre-trains a β-VAE, learns to compare two sprites on the lower values of an attribute, "
        "tests on the upper ones, and exports the model. The same command resumes.",
    )
    flag, data = parser.add_argument, "generated|PATH|tfds"
    flag("--attribute", choices=ATTRIBUTES, default="size", type=_spelled, help="default: size")
    add_model_flag(parser, SPRITE_MODELS)
    flag("--data", default=GENERATED, metavar=data, help="PATH: dSprites as npz or HDF5")
    flag("--test-data", metavar=data, help="the sprites to test on; default: as --data")
    add_size_flag(parser)
    add_pretraining_flags(parser)
    add_loop_flags(parser, SpriteSettings)
    return parser


def _spelled(attribute: str) -> str:
    return attribute.replace("color", "colour")


@cache
def open_gallery(data: str) -> Gallery:
    return Gallery(open_sprites(data))


def plan(argv: Sequence[str], root: Path | None = None) -> Job:
    """Turns flags into a job."""
    return plan_request(Request.from_flags(parser().parse_args(argv), argv), root)


def plan_request(request: Request, root: Path | None = None) -> Job:
    """Turns a request into a job. Without `out`, its folder and its β-VAE's are in `root`."""
    words, request = request.words(), resumed(request, "sprites", request.out, ["attribute"])
    model, size = request.model or SPRITE_MODELS[0], request.size or "compact"
    attribute = request.attribute or "size"
    overrides = checked(request.settings, SpriteSettings)
    if model != "comparator" and (keys := _COMPARATOR_KEYS & {*overrides}):
        raise UserError(f"--set {min(keys)}: {model} has none; it is for comparator")
    train, test = open_gallery(request.data), open_gallery(request.test_data or request.data)
    tested = {f"test_{key}": value for key, value in test.sprites.description.items()}
    data = {**train.sprites.description, **tested, "attribute": attribute}
    generated = request.data == GENERATED and request.test_data in (None, GENERATED)
    rare = {
        **overrides,
        "batch_size": request.batch_size,
        "data": None if generated else (data["fingerprint"], data["test_fingerprint"]),
        "pretrain_data": request.pretrain_data,
    }
    name = run_name(["sprites", attribute, model, size], request.seed, rare)
    out = request.out or (root or "runs") / name
    request = resumed(request, "sprites", out)
    recipe = sprite_recipe(size, overrides.get("encoder"))
    settings = SpriteSettings(**{**request.stored.get("settings", recipe.settings), **overrides})
    if plugins.is_plugin(model):
        if keys := _ENCODER_KEYS & {*overrides}:
            raise UserError(f"--set {min(keys)}: {model} brings its own encoder; leave it out")
        settings = replace(settings, pretrain_steps=0)
    config = configure(
        "sprites",
        words,
        replace(request, model=model, size=size),
        recipe,
        settings.train_size,
        data=data,
        supervision="answers",
        settings=settings,
    )

    def make_task() -> "Task":
        from training.tasks.sprites import SpriteTask

        return SpriteTask(model, attribute, train, test, settings)

    def open_pictures() -> TintedSprites:
        return TintedSprites(open_gallery(request.pretrain_data or request.data).sprites)

    unread = {key: why for key, why in settings.unread().items() if key in overrides}
    job = Job(config, RunFolder(out), make_task, unread=unread)
    return pretrained(job, request, settings.encoder, open_pictures, root)


def main(argv: Sequence[str] | None = None) -> int:
    job = plan(sys.argv[1:] if argv is None else argv)
    job.warn_of_unread()
    results, data = job.run(), job.config.data
    low, high = wilson_interval(results["test_accuracy"], results["test_count"])
    job.announce(
        f"test accuracy {results['test_accuracy']:.1%} on {results['test_count']} pairs of unseen "
        f"{data['attribute']} (95% interval {low:.1%} to {high:.1%}); supervision: answers"
    )
    return 0


if __name__ == "__main__":
    cli.run(main)
