"""Fills in `--model` and `--size` where they are left out."""

import argparse
from dataclasses import replace
from typing import Any

from serving import model_folder
from serving.common.errors import UserError
from training.common import plugins
from training.data.opening import GENERATED
from training.runs.run_folder import RunFolder
from training.settings import Settings
from training.solvers.recipes import RECIPES, Recipe

#: The models that learn from `slot_labels`, and explain themselves.
EXPLAINING = ("slots", "scale-free")
_ONE_FAMILY = (*EXPLAINING, "latent")


_PRETRAINABLE = ("comparator", "wren", "vae-wren", "mlrn", "mlrn-p")
#: The settings that shape a model, and the models that have each.
_SHAPING = {
    "latents": _PRETRAINABLE,
    "pretrain_steps": _PRETRAINABLE,
    "projections": ("comparator",),
    "combiner": ("comparator",),
}


def check_settings(model: str, settings: Settings) -> None:
    """Refuses a setting that this model would ignore."""
    for key, models in _SHAPING.items():
        if model not in models and getattr(settings, key) != getattr(Settings, key):
            raise UserError(f"--set {key}: {model} has none; it is for {', '.join(models)}")


def encoder_of(model: str, size: str) -> str:
    """Names a model's encoder after the first model that has it."""
    shared = ("wren", "vae-wren", "mlrn-p") if size == "compact" else ("mlrn-p",)
    return "comparator" if model in shared else model


def choose_model(family: str, flags: argparse.Namespace) -> tuple[str, str]:
    """A run that resumes keeps its model, and one with `--init` takes that model's."""
    earlier = _started_from(family, flags.init) if flags.init else {}
    if flags.out and (folder := RunFolder(flags.out)).config.is_file():
        stored = folder.read_config()
        earlier = stored if folder.resumable else earlier
    model = flags.model or earlier.get("model") or _best(flags)
    size = flags.size or (model == earlier.get("model") and earlier.get("size")) or "compact"
    if plugins.is_plugin(model):
        # A name in a stored file is not reason enough to import a module.
        if not flags.model:
            raise UserError(f"the model is {model}, whose code must be loaded; give it as --model")
        return model, size
    if (model, size) not in RECIPES:
        sizes = " or ".join(size for name, size in RECIPES if name == model)
        raise UserError(f"{model} has no size {size}; choose {sizes or 'another --model'}")
    if model == "scale-free" and family != "pgm":
        raise UserError("scale-free reads PGM panels alone; choose another --model")
    if model == "resnet-drt" and family != "raven":
        raise UserError("resnet-drt follows RAVEN's layouts; choose another --model")
    return model, size


def recipe_for(model: str, size: str) -> Recipe:
    """A user's own student trains as LEN does, by default from the answers alone."""
    if plugins.is_plugin(model):
        return replace(RECIPES["len", size], supervision="answers")
    return RECIPES[model, size]


def _best(flags: argparse.Namespace) -> str:
    if flags.size == "paper":
        return "comparator"
    labelled = flags.data == GENERATED and flags.supervision in (None, "attributes")
    return "slots" if labelled else "latent"


def _started_from(family: str, init: str) -> dict[str, Any]:
    card = model_folder.read_card(model_folder.find(init))
    if card.get("kind", "puzzle") != "puzzle":
        raise UserError(f"--init {init}: is no puzzle solver; start from another model")
    if card.get("model") in _ONE_FAMILY and card.get("task", family) != family:
        raise UserError(
            f"--init {init}: reads {card['task'].upper()} panels alone; "
            f"use python -m training.{card['task']}, or start from another model"
        )
    # An export that no run made does not name its model.
    return {"model": "comparator", **card}
