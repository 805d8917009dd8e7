"""`python -m training.sprites`: learn to compare two sprites, and export the model."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from serving.common import cli
from serving.common.errors import UserError
from training.commands.flags import add_loop_flags, add_model_flags, add_pretraining_flags
from training.commands.job import Job, accuracy_summary, deferred, new_job
from training.commands.pretraining import pretrained
from training.commands.request import Request
from training.common import plugins
from training.data.opening import GENERATED, open_sprites
from training.data.sprites.pairs import ATTRIBUTES, Gallery
from training.data.unlabelled import TintedSprites
from training.settings import SpriteSettings
from training.solvers.recipes import SPRITE_MODELS, sprite_recipe

_COMPARATOR_KEYS = {"projection_dim", "comparison", "hidden"}
_ENCODER_KEYS = {"encoder", "latents", "pretrain_steps"}


def parser() -> cli.Parser:
    parser = cli.Parser(
        "python -m training.sprites",
        "Pre-trains a β-VAE, learns to compare two sprites on the lower values of an attribute, "
        "tests on the upper ones, and exports the model. The same command resumes.",
    )
    flag, data = parser.add_argument, "generated|PATH|tfds"
    flag("--attribute", choices=ATTRIBUTES, type=_spelled, help="default: size")
    add_model_flags(parser, SPRITE_MODELS)
    flag("--data", default=GENERATED, metavar=data, help="PATH: dSprites as npz or HDF5")
    flag("--test-data", metavar=data, help="the sprites to test on; default: as --data")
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
    request = request.resolved("sprites", SpriteSettings, of_data=["attribute"])
    model, size = request.model or SPRITE_MODELS[0], request.size or "compact"
    attribute = request.attribute or "size"
    if model != "comparator" and (keys := _COMPARATOR_KEYS & {*request.settings}):
        raise UserError(f"--set {min(keys)}: {model} has none; it is for comparator")
    train, test = open_gallery(request.data), open_gallery(request.test_data or request.data)
    tested = {f"test_{key}": value for key, value in test.sprites.description.items()}
    data = {**train.sprites.description, **tested, "attribute": attribute}
    generated = request.data == GENERATED and request.test_data in (None, GENERATED)
    fingerprints = None if generated else (data["fingerprint"], data["test_fingerprint"])
    request = replace(request, model=model, size=size, supervision="answers")
    request = request.placed(root, [attribute, model, size], data=fingerprints)
    recipe = sprite_recipe(size, request.settings.get("encoder"))
    settings = SpriteSettings(**request.settings_over(recipe.settings))
    if plugins.is_plugin(model):
        if keys := _ENCODER_KEYS & {*request.settings}:
            raise UserError(f"--set {min(keys)}: {model} brings its own encoder; leave it out")
        settings = replace(settings, pretrain_steps=0)
    task = deferred("training.tasks.sprites:SpriteTask", model, attribute, train, test, settings)
    job = new_job(request, task, recipe, settings, data, settings.train_size)

    def open_pictures() -> TintedSprites:
        return TintedSprites(open_gallery(request.pretrain_data or request.data).sprites)

    return pretrained(job, request, settings.encoder, open_pictures, root)


def main() -> int:
    job = plan(sys.argv[1:])
    examples = f"pairs of unseen {job.config.data['attribute']}"
    return job.main(lambda results: accuracy_summary(results, examples))


if __name__ == "__main__":
    cli.run(main)
