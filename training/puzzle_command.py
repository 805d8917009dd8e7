"""Turns the flags of `training.pgm` and `training.raven` into a run."""

import argparse
import hashlib
import math
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from serving.errors import UserError
from serving.evaluation import wilson_interval
from training import backend, curricula
from training.config import RunConfig
from training.data.opening import GENERATED, open_source
from training.data.source import PuzzleSource, labels_for
from training.data.workers import default_workers
from training.flags import puzzle_parser
from training.model_choice import EXPLAINING, choose_model
from training.run_folder import RunFolder
from training.settings import FINE_TUNING, RECIPES, Settings, generator_settings, parse_overrides


def main(family: str, argv: Sequence[str] | None = None) -> int:
    """Runs the training command of `family`. Mistakes are found before TensorFlow loads."""
    argv = sys.argv[1:] if argv is None else argv
    flags = puzzle_parser(family).parse_args(argv)
    overrides = parse_overrides(flags.set)
    if flags.backend == "jax" and (
        (flags.replicas or 1) > 1 or flags.strategy != "default" or flags.xla == "off"
    ):
        raise UserError(
            "--backend jax uses one device and XLA; leave out --strategy, --replicas and --xla"
        )
    flags.model, flags.size = choose_model(family, flags)
    by_slot = flags.model in EXPLAINING
    tuning = FINE_TUNING if flags.init and by_slot else {}
    settings = Settings(**{**RECIPES[flags.model, flags.size].settings, **tuning, **overrides})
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
    command = shlex.join(["python", "-m", f"training.{family}", *argv])
    config = _configure(family, flags, settings, source, command)
    folder = RunFolder(flags.out or Path("runs", _name(config, flags, overrides)))
    folder.check(config)

    backend.start(flags.backend)
    from training.loop.run import run
    from training.tasks.puzzles import PuzzleTask
    from training.tasks.slots import SlotTask

    chosen = (config.model, config.size, config.supervision, settings)
    task = (SlotTask if by_slot else PuzzleTask)(source, *chosen, family)
    results = run(task, config, folder)
    low, high = wilson_interval(results["test_accuracy"], results["test_count"])
    print(
        f"test accuracy {results['test_accuracy']:.1%} on {results['test_count']} puzzles "
        f"(95% interval {low:.1%} to {high:.1%}); supervision: {config.supervision}"
    )
    if folder.export.exists():
        print(f"model:  {folder.export}")
    print(f"report: {folder.report}")
    return 0


def _configure(
    family: str, flags: argparse.Namespace, settings: Settings, source: PuzzleSource, command: str
) -> RunConfig:
    recipe = RECIPES[flags.model, flags.size]
    batch_size = flags.batch_size or recipe.batch_size
    epoch = source.size("train") / batch_size
    steps = flags.steps
    if flags.epochs:
        steps = math.ceil(flags.epochs * epoch)
    elif not steps and not flags.minutes:
        steps = math.ceil(min(recipe.steps or math.inf, recipe.epochs * epoch))
    supervision = flags.supervision
    if supervision is None and recipe.supervision in source.label_bits:
        supervision = recipe.supervision
    # Files do not tell their variant, so the flag is no more than the user's word.
    stated = None if flags.data == GENERATED else getattr(flags, "variant", None)
    return RunConfig(
        task=family,
        model=flags.model,
        size=flags.size,
        data={**source.description, **({"stated_variant": stated} if stated else {})},
        supervision=labels_for(source, supervision)[-1],
        curriculum=curricula.choose(flags.curriculum),
        init=flags.init,
        batch_size=batch_size,
        seed=flags.seed,
        steps=steps,
        minutes=flags.minutes,
        strategy="mirrored" if (flags.replicas or 1) > 1 else flags.strategy,
        replicas=flags.replicas,
        xla=flags.xla,
        settings=settings,
        command=command,
        backend=flags.backend,
    )


def _name(config: RunConfig, flags: argparse.Namespace, overrides: dict[str, object]) -> str:
    """Names a run after all that may not change on resuming; a hash stands for the rarer."""
    kind = config.data.get("regime") or config.data.get("variant")
    parts = [config.task, *([] if kind in (None, "neutral", "i-raven") else [kind])]
    parts += [config.model, config.size, config.supervision, config.curriculum]
    parts.append(f"seed{config.seed}")
    rare = {
        **overrides,
        "batch_size": flags.batch_size,
        "init": config.init,
        "data": None if flags.data == GENERATED else config.data["fingerprint"],
    }
    if given := sorted((key, value) for key, value in rare.items() if value is not None):
        parts.append(hashlib.sha256(repr(given).encode()).hexdigest()[:8])
    return "-".join(parts)
