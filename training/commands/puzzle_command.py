"""Turns the flags of `training.pgm` and `training.raven` into a run."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from serving.common.errors import UserError
from serving.evaluation import wilson_interval
from training import curricula
from training.commands.flags import puzzle_parser
from training.commands.model_choice import (
    EXPLAINING,
    check_settings,
    choose_model,
    encoder_of,
    recipe_for,
)
from training.commands.pretraining import pretrained
from training.data.opening import GENERATED, open_source
from training.data.source import corrupted, labels_for
from training.data.unlabelled import Panels
from training.data.workers import default_workers
from training.runs.config import RunConfig
from training.runs.job import Job, configure, run_name
from training.runs.run_folder import RunFolder
from training.settings import SHARED_TEACHER, Settings, generator_settings, parse_overrides
from training.solvers.recipes import FINE_TUNING

if TYPE_CHECKING:
    from training.tasks.task import Task


def main(family: str, argv: Sequence[str] | None = None) -> int:
    """Runs the training command of `family`."""
    job = plan(family, sys.argv[1:] if argv is None else argv)
    results = job.run()
    low, high = wilson_interval(results["test_accuracy"], results["test_count"])
    job.announce(
        f"test accuracy {results['test_accuracy']:.1%} on {results['test_count']} puzzles "
        f"(95% interval {low:.1%} to {high:.1%}); supervision: {job.config.supervision}"
    )
    return 0


def plan(family: str, argv: Sequence[str], root: Path | None = None) -> Job:
    """Turns flags into a job. Without `--out`, its folder and its β-VAE's are in `root`."""
    flags = puzzle_parser(family).parse_args(argv)
    overrides = parse_overrides(flags.set)
    flags.model, flags.size = choose_model(family, flags)
    recipe, by_slot = recipe_for(flags.model, flags.size), flags.model in EXPLAINING
    tuning = FINE_TUNING if flags.init and by_slot else {}
    teaching = {} if overrides.get("teacher", "paper") == "paper" else SHARED_TEACHER
    settings = Settings(**{**recipe.settings, **tuning, **teaching, **overrides})
    check_settings(flags.model, settings)
    source = open_source(
        family,
        flags.data,
        getattr(flags, "regime", None),
        variant=getattr(flags, "variant", None),
        balanced=True,
        by_slot=by_slot,
        workers=default_workers() if flags.workers is None else flags.workers,
        **generator_settings(overrides),
    )
    if not all(source.size(split) for split in ("train", "val", "test")):
        raise UserError(
            f"{flags.data}: has too few training puzzles ({source.size('train')}); files "
            "named 'val' or 'test' are never trained on, so add some named 'train'"
        )
    corrupted(source, settings.random_labels)
    curriculum = curricula.choose(flags.curriculum)
    curricula.check(curriculum, source.categories, settings)
    supervision = flags.supervision
    if supervision is None and recipe.supervision in ("answers", *source.label_bits):
        supervision = recipe.supervision
    # Files do not tell their variant, so the flag is no more than the user's word.
    stated = None if flags.data == GENERATED else getattr(flags, "variant", None)
    config = configure(
        family,
        argv,
        flags,
        recipe,
        source.size("train"),
        data={**source.description, **({"stated_variant": stated} if stated else {})},
        supervision=labels_for(source, supervision)[-1],
        curriculum=curriculum,
        init=flags.init,
        settings=settings,
    )
    curricula.warn_of_skipped_stages(settings, config.steps)

    def make_task() -> "Task":
        from training.tasks.puzzles import PuzzleTask
        from training.tasks.slots import SlotTask

        chosen = (config.model, config.size, config.supervision, settings)
        return (SlotTask if by_slot else PuzzleTask)(source, *chosen, family)

    def open_pictures() -> Panels:
        """Generated panels come from the neutral regime, which has every size and colour."""
        data = flags.pretrain_data or flags.data
        if data == GENERATED:
            return Panels(open_source(family, **generator_settings(overrides)))
        return Panels(open_source(family, data) if flags.pretrain_data else source)

    folder = RunFolder(flags.out or (root or "runs") / _name(config, flags, overrides))
    encoder = encoder_of(flags.model, flags.size)
    return pretrained(Job(config, folder, make_task), flags, encoder, open_pictures, root)


def _name(config: RunConfig, flags: argparse.Namespace, overrides: dict[str, Any]) -> Path:
    kind = config.data.get("regime") or config.data.get("variant")
    parts = [config.task, *([] if kind in (None, "neutral", "i-raven") else [kind])]
    parts += [config.model, config.size, config.supervision, config.curriculum]
    rare = {
        **overrides,
        "batch_size": flags.batch_size,
        "init": config.init,
        "data": None if flags.data == GENERATED else config.data["fingerprint"],
        "pretrain_data": flags.pretrain_data,
    }
    return run_name([part.replace(":", ".") for part in parts], config.seed, rare)
