"""Turns a request to `training.pgm`, `training.raven` or `training.puzzles` into a run."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from serving import model_folder, trained_on
from serving.common.errors import UserError
from serving.common.outputs import check_apart
from training import curricula
from training.commands.flags import puzzle_parser
from training.commands.job import Job, accuracy_summary, deferred, new_job
from training.commands.model_choice import Choice, check_shapes, choose_model, find_if_there
from training.commands.pretraining import pretrained
from training.commands.puzzle_settings import generator_settings, run_settings, unread_keys
from training.commands.request import RUNS, Request
from training.data.families import table as families
from training.data.families.family import Family
from training.data.fixed_set import check_feeding
from training.data.opening import (
    GENERATED,
    leave_out_learned,
    open_source,
    shapes_of,
    training_digests,
)
from training.data.source import PuzzleSource, corrupted, labels_for
from training.data.unlabelled import Panels
from training.data.workers import default_workers
from training.runs.migrations import describe_files
from training.runs.run_folder import RunFolder
from training.settings import Settings
from training.solvers.table import RETIRED
from training.tasks.rule_labels import rule_labels


def main(family: str, argv: Sequence[str] | None = None) -> int:
    """Runs the training command of `family`."""
    return plan(family, sys.argv[1:] if argv is None else argv).main(accuracy_summary)


def plan(family: str, argv: Sequence[str], root: Path | None = None) -> Job:
    """Turns flags into a job."""
    request = Request.from_flags(puzzle_parser(family).parse_args(argv), argv)
    return plan_request(family, request, root)


def plan_request(family_name: str, asked: Request, root: Path | None = None) -> Job:
    """Turns a request into a job. Without `out`, its folder and its β-VAE's are in `root`."""
    family, generated = families.named(family_name), asked.data == GENERATED
    versions = {"regime": family.regimes, "variant": family.variants}
    of_data = [flag for flag, names in versions.items() if names and generated]
    request = asked.resolved(family.name, family.settings, Settings, of_data=of_data)
    choice = choose_model(family, request, root or RUNS)
    solver, generator = choice.solver, generator_settings(family, request)
    source = _open(family, request, choice, generator)
    supervision = _supervision(family, request, choice, source)
    curriculum = _curriculum(family, request, source)
    request = replace(
        request, model=solver.name, size=choice.size, supervision=supervision, curriculum=curriculum
    )
    parts = family.unusual(source.description.get("regime"), source.description.get("variant"))
    parts += [solver.name, choice.size, supervision, curriculum]
    fingerprint = None if generated else source.description["fingerprint"]
    request = request.placed(root, parts, data=fingerprint)
    if not asked.out and request.stored.get("data", {}).get("side", choice.side) != choice.side:
        # Only its name has led to this run, whose model takes panels of another size.
        return plan_request(family_name, replace(asked, out=request.out), root)
    if solver.name in RETIRED and not request.stored:
        raise UserError(f"{solver.name} is no longer trained; use --model general, without --init")

    settings = run_settings(family, request, choice, source.size("train"))
    unread = unread_keys(request, settings, solver)
    corrupted(source, settings.random_labels)
    check_feeding(source, settings.train_size, settings.drawing)
    if not request.stored:
        curricula.check(curriculum, source.categories, settings)
    assert request.out
    folder = RunFolder(request.out)
    learned = _learned_before(request, folder)
    leave_out_learned(source, learned)
    data = _describe(source, request, folder) | ({"side": choice.side} if choice.side else {})
    slots = [family.name] if family.has_slots else []
    task = deferred(solver.task, source, solver.name, choice.size, supervision, settings, *slots)
    epoch = settings.train_size or source.size("train")
    job = new_job(request, task, choice.recipe, settings, data, epoch, family.command, **unread)
    job = replace(job, training_digests=lambda: np.append(training_digests(source), learned))
    curricula.warn_of_skipped_stages(settings, job.config.steps)

    def open_pictures() -> Panels:
        """Generated panels come from the usual regime, which has every size and colour."""
        data = request.pretrain_data or request.data
        if data == GENERATED:
            return Panels(open_source(family.name, **generator))
        if not request.pretrain_data:
            return Panels(source)
        other = open_source(family.name, data)
        if family.any_shape:
            check_shapes(solver, other)
        return Panels(other)

    encoder = "comparator" if choice.size in solver.comparators_encoder else solver.name
    return pretrained(job, request, encoder, open_pictures, root)


def _learned_before(request: Request, folder: RunFolder) -> np.ndarray:
    """Lists the puzzles that weights from `--init` have learned, for `serving.trained_on`."""
    if request.init and request.stored and folder.trained_on.exists():
        return np.load(folder.trained_on)
    if request.init and (start := find_if_there(request.init)):
        return trained_on.read(start, model_folder.read_card(start))
    return np.empty(0, np.int64)


def _describe(source: PuzzleSource, request: Request, folder: RunFolder) -> dict[str, Any]:
    data, then = dict(source.description), request.stored.get("data", {})
    if request.data != GENERATED:
        check_apart(folder.path, [Path(request.data)], "--out")
        data = describe_files(data, then, Path(request.data), folder.config)
        # Files do not tell their variant, so the flag is no more than the user's word.
        if stated := request.variant or then.get("stated_variant"):
            data["stated_variant"] = stated
    if "puzzles" in then and data["fingerprint"] != then["fingerprint"]:
        raise _other_files(then, data, request)
    if "inherited" in then:
        data["inherited"] = then["inherited"]
    elif request.init and not request.stored:
        # A tuned model still takes the matrices, and names the rules, that it did before.
        card = model_folder.read_card(model_folder.find(request.init))
        its_data = card.get("data") or {}
        known = its_data.get("inherited", {}) | its_data | card
        data["inherited"] = {x: known[x] for x in ("context_panels", "rule_names") if x in known}
    return data


def _other_files(then: dict[str, Any], now: dict[str, Any], request: Request) -> UserError:
    """Says what has changed in the puzzles that a run was begun on."""
    if "puzzles" not in now:
        return UserError(f"{request.out}: was begun on {then['name']}; give that as --data again")
    change = "an answer, a category, a panel or a puzzle's split has changed"
    if now["puzzles"] != then["puzzles"]:
        counts = (", ".join(f"{n} {x}" for x, n in data["puzzles"].items()) for data in (then, now))
        change = "it had {} puzzles, and now has {}".format(*counts)
    return UserError(
        f"{request.out}: was begun on other puzzles than {request.data} now holds ({change}); "
        f"choose another --out, and add --init {request.out} to start from its model"
    )


def _open(
    family: Family, request: Request, choice: Choice, generator: dict[str, Any]
) -> PuzzleSource:
    usual_workers = default_workers(files=request.data != GENERATED)
    source = open_source(
        family.name,
        request.data,
        request.regime,
        variant=request.variant,
        balanced=True,
        by_slot=choice.solver.slots,
        workers=usual_workers if request.workers is None else request.workers,
        side=choice.side or choice.solver.side,
        colour=choice.colour,
        new_split=request.new_split,
        **generator,
    )
    if not source.size("train") and source.size("test") + source.size("val") > 2:
        raise UserError(
            f"{request.data}: all its puzzles are named as test or validation puzzles, which are "
            "never trained on; add training puzzles, or give --new-split to ignore the names"
        )
    if not all(source.size(split) for split in ("train", "val", "test")):
        raise UserError(
            f"{request.data}: has too few training puzzles ({source.size('train')}); add "
            "some, in files named 'train' or with no split in their names"
        )
    if family.any_shape:
        check_shapes(choice.solver, source)
        # The model's card takes its matrices from here, and a user's generator need not say.
        source.description.setdefault("context_panels", list(shapes_of(source).context_panels))
    return source


def _curriculum(family: Family, request: Request, source: PuzzleSource) -> str:
    """A user's own puzzles often have no categories, which leaves a teacher nothing to mix."""
    teacher_keys = [key for key in request.settings if key.startswith("teacher")]
    if family.any_shape and len(source.categories) == 1 and not teacher_keys:
        return request.curriculum or "uniform"
    return request.curriculum or "ddpg"


def _supervision(family: Family, request: Request, choice: Choice, source: PuzzleSource) -> str:
    usual = choice.recipe.supervision or family.supervision
    if choice.heads and not ((rules := rule_labels(source)) and rules.names == choice.heads):
        usual = "answers"  # the starting model's heads are named after other labels
    if usual not in ("answers", *source.label_bits):
        usual = None
    return labels_for(source, request.supervision or usual)[-1]
