"""Fills in `--model` and `--size` where they are left out."""

import argparse
from typing import Any

from serving import model_folder
from serving.errors import UserError
from training.run_folder import RunFolder
from training.settings import RECIPES

SLOT_MODELS = ("slots", "scale-free")


def choose_model(family: str, flags: argparse.Namespace) -> tuple[str, str]:
    """A run that resumes keeps its model, and one with `--init` takes that model's."""
    earlier: dict[str, Any] = {}
    if flags.init:
        earlier = model_folder.read_card(model_folder.find(flags.init))
        if earlier.get("model") in SLOT_MODELS and earlier.get("task") != family:
            raise UserError(
                f"--init {flags.init}: reads {earlier['task'].upper()} panels alone; "
                f"use python -m training.{earlier['task']}, or another model"
            )
        # The exports of the papers' models need not name them.
        earlier.setdefault("model", "comparator")
    if flags.out and (folder := RunFolder(flags.out)).config.is_file():
        earlier = folder.read_config()
    model = (
        flags.model or earlier.get("model") or ("comparator" if flags.size == "paper" else "slots")
    )
    size = flags.size or (model == earlier.get("model") and earlier.get("size")) or "compact"
    if (model, size) not in RECIPES:
        sizes = " or ".join(size for name, size in RECIPES if name == model)
        raise UserError(
            f"{model} has no size {size}; give --model, with --size {sizes or 'compact'}"
        )
    if model == "scale-free" and family != "pgm":
        raise UserError("scale-free reads PGM panels alone; choose another --model")
    return model, size
