"""Turns a request to `training.pgm`, `training.raven` or `training.puzzles` into a run."""

import sys
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from serving import model_folder
from serving.common.errors import UserError
from serving.common.outputs import check_apart
from serving.evaluation import wilson_interval
from training import curricula
from training.commands.flags import puzzle_parser
from training.commands.job import Job, configure, learned_before, run_name
from training.commands.model_choice import Choice, check_settings, check_shapes, choose_model
from training.commands.pretraining import pretrained
from training.commands.request import Request
from training.commands.resuming import check_same_files, resumed, run_started_from
from training.commands.unread import unread_keys
from training.common import plugins
from training.common.overrides import checked, keys_of
from training.data.families import table as families
from training.data.families.family import Family
from training.data.fixed_set import check_feeding
from training.data.opening import (
    GENERATED,
    generator_arguments,
    leave_out_learned,
    open_source,
    shapes_of,
    training_digests,
)
from training.data.source import PuzzleSource, corrupted, labels_for
from training.data.unlabelled import Panels
from training.data.workers import default_workers
from training.runs.migrations import describe_pictures
from training.runs.run_folder import RunFolder
from training.settings import SHARED_TEACHER, Settings
from training.solvers.table import RETIRED
from training.tasks.rule_labels import rule_labels

if TYPE_CHECKING:
    from training.tasks.task import Task

_SHORTEST_LESSON = 20


def main(family: str, argv: Sequence[str] | None = None) -> int:
    """Runs the training command of `family`."""
    return train(plan(family, sys.argv[1:] if argv is None else argv))


def train(job: Job) -> int:
    """Runs a planned job, and prints its result."""
    job.warn_of_unread()
    results = job.run()
    low, high = wilson_interval(results["test_accuracy"], results["test_count"])
    on_training = ""
    if "train_accuracy" in results:
        on_training = f"; training accuracy {results['train_accuracy']:.1%}"
    job.announce(
        f"test accuracy {results['test_accuracy']:.1%} on {results['test_count']} puzzles "
        f"(95% interval {low:.1%} to {high:.1%}){on_training}; "
        f"supervision: {job.config.supervision}"
    )
    return 0


def plan(family: str, argv: Sequence[str], root: Path | None = None) -> Job:
    """Turns flags into a job."""
    request = Request.from_flags(puzzle_parser(family).parse_args(argv), argv)
    return plan_request(family, request, root)


def plan_request(family_name: str, request: Request, root: Path | None = None) -> Job:
    """Turns a request into a job. Without `out`, its folder and its β-VAE's are in `root`."""
    family = families.named(family_name)
    asked, words, runs = request, request.words(), root or Path("runs")
    overrides = checked(request.settings, family.settings, Settings)
    versions = {"regime": family.regimes, "variant": family.variants}
    of_data = [flag for flag, names in versions.items() if names and request.data == GENERATED]
    request = resumed(request, family.name, request.out, of_data)
    choice = _choose(family, request, runs)
    solver = choice.solver
    generator = generator_arguments(family, _stored_generator(family, request) | overrides)
    source = _open(family, request, choice, generator)
    request = replace(
        request,
        model=solver.name,
        size=choice.size,
        supervision=_supervision(family, request, choice, source),
        curriculum=_curriculum(family, request, source),
    )
    folder = RunFolder(request.out or runs / _name(family, request, source, overrides))
    request = resumed(request, family.name, folder.path)
    if not asked.out and request.stored.get("data", {}).get("side", choice.side) != choice.side:
        # Only its name has led to this run, whose model takes panels of another size.
        return plan_request(family_name, replace(asked, out=folder.path), root)
    if solver.name in RETIRED and not request.stored:
        raise UserError(f"{solver.name} is no longer trained; use --model general, without --init")
    settings = _settings(family, request, choice, overrides, source)
    corrupted(source, settings.random_labels)
    check_feeding(source, settings.train_size, settings.drawing)
    if not request.stored:
        curricula.check(str(request.curriculum), source.categories, overrides)
        if request.init:
            model_folder.find(request.init)
    if request.init:
        leave_out_learned(source, learned_before(request.init, folder))
    config = configure(
        family.name,
        words,
        request,
        choice.recipe,
        settings.train_size or source.size("train"),
        program=family.command,
        data=_describe(source, request, folder) | ({"side": choice.side} if choice.side else {}),
        supervision=request.supervision,
        curriculum=request.curriculum,
        init=request.init,
        settings=settings,
    )
    curricula.warn_of_skipped_stages(settings, config.steps)

    def make_task() -> "Task":
        kind = resolve_name(solver.task)
        chosen = (source, config.model, config.size, config.supervision, settings)
        return kind(*chosen, family.name) if family.has_slots else kind(*chosen)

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

    unread = unread_keys(request, config, solver)
    job = Job(config, folder, make_task, unread={x: unread[x] for x in overrides if x in unread})
    job = replace(job, training_digests=partial(training_digests, source))
    return pretrained(job, request, solver.encoder(choice.size), open_pictures, root)


def _choose(family: Family, request: Request, runs: Path) -> Choice:
    """A run that has begun tells what its `--init` model was, so that model may be gone."""
    begun = request.stored
    if request.init and not begun and not request.out:
        try:
            model_folder.find(request.init)
        except UserError:
            begun = run_started_from(request.init, runs)
    if not begun or (plugins.is_plugin(begun["model"]) and not request.model):
        return choose_model(family, request)
    model, size = request.model or begun["model"], request.size or begun["size"]
    known = replace(request, init=None, supervision=None, model=model, size=size)
    colour, side = bool(begun["data"].get("colour")), begun["data"].get("side")
    answers_only = bool(begun["init"]) and begun["supervision"] == "answers"
    return replace(choose_model(family, known), colour=colour, side=side, answers_only=answers_only)


def _stored_generator(family: Family, request: Request) -> dict[str, Any]:
    """Returns the generator's keys that a resumed run has changed."""
    stored, defaults = request.stored.get("settings", {}), asdict(Settings())
    keys = keys_of(family.settings) if issubclass(Settings, family.settings) else ()
    return {key: stored[key] for key in keys if stored.get(key, defaults[key]) != defaults[key]}


def _describe(source: PuzzleSource, request: Request, folder: RunFolder) -> dict[str, Any]:
    data = dict(source.description)
    if request.data != GENERATED:
        check_apart(folder.path, [Path(request.data)], "--out")
        data = describe_pictures(data, Path(request.data), request.stored, folder.config)
        # Files do not tell their variant, so the flag is no more than the user's word.
        if stated := request.variant or request.stored.get("data", {}).get("stated_variant"):
            data["stated_variant"] = stated
    check_same_files(data, request, folder)
    if request.stored:
        return data | {x: y for x, y in request.stored["data"].items() if x == "inherited"}
    if request.init:
        # A tuned model still takes the matrices, and names the rules, that it did before.
        card = model_folder.read_card(model_folder.find(request.init))
        known = {
            **(card.get("data") or {}).get("inherited", {}),
            **(card.get("data") or {}),
            **card,
        }
        data["inherited"] = {x: known[x] for x in ("context_panels", "rule_names") if x in known}
    return data


def _settings(
    family: Family,
    request: Request,
    choice: Choice,
    overrides: dict[str, Any],
    source: PuzzleSource,
) -> Settings:
    """Lays the user's keys over the stored ones, or those of the model, `--init` and teacher."""
    values = dict(choice.recipe.settings)
    if request.init:
        values |= choice.solver.fine_tuning
    if request.data != GENERATED and (request.init or family.any_shape):
        # A few files are soon learned by heart, so validate after each pass through them.
        epoch = source.size("train") // (request.batch_size or choice.recipe.batch_size)
        usual = values.get("lesson_steps", Settings().lesson_steps)
        values |= {"keep": "best", "lesson_steps": min(max(epoch, _SHORTEST_LESSON), usual)}
        if request.init and family.any_shape and "variety" in choice.solver.reads:
            values["variety"] = 0.75  # or a few dozen puzzles are learned by heart
    if overrides.get("teacher", "paper") != "paper":
        values |= SHARED_TEACHER
    values = dict(request.stored.get("settings", values))
    # A registered family's keys go to its generator alone, whose description records them.
    foreign = () if issubclass(Settings, family.settings) else keys_of(family.settings)
    values |= {key: value for key, value in overrides.items() if key not in foreign}
    settings = Settings(**values)
    check_settings(choice.solver, settings)
    return settings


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
        by_slot=choice.solver.explains,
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
    usual = "answers" if choice.answers_only else choice.recipe.supervision or family.supervision
    if choice.heads and not ((rules := rule_labels(source)) and rules.names == choice.heads):
        usual = "answers"  # the starting model's heads are named after other labels
    if usual not in ("answers", *source.label_bits):
        usual = None
    return labels_for(source, request.supervision or usual)[-1]


def _name(
    family: Family, request: Request, source: PuzzleSource, overrides: dict[str, Any]
) -> Path:
    data = source.description
    parts = [family.name, *family.unusual(data.get("regime"), data.get("variant"))]
    parts += map(str, (request.model, request.size, request.supervision, request.curriculum))
    rare = {
        **overrides,
        "batch_size": request.batch_size,
        "init": request.init,
        "data": None if request.data == GENERATED else data["fingerprint"],
        "pretrain_data": request.pretrain_data,
    }
    return run_name(parts, request.seed, rare)
