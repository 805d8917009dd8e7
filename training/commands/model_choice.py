"""Fills in `--model` and `--size` where they are left out, and checks that the model fits."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from serving import model_folder
from serving.common.errors import UserError
from serving.formats.puzzle import matrix_name
from serving.intake import Intake
from training.commands.request import Request
from training.common import plugins
from training.data.families.family import Family
from training.data.families.table import FAMILIES
from training.data.opening import GENERATED, shapes_of
from training.data.source import PuzzleSource
from training.runs.run_folder import RunFolder
from training.solvers import table
from training.solvers.solver import Recipe, Solver


@dataclass(frozen=True)
class Choice:
    """A run's model.

    Attributes:
        colour: Whether it takes colours. None leaves that to the data.
        side: The side of its panels, if it starts from a model that has another than the solver's.
        heads: The names of the heads for rule labels, if it starts from a model that has such.
    """

    solver: Solver
    size: str
    recipe: Recipe
    colour: bool | None
    side: int | None = None
    heads: dict[str, Any] | None = None


def choose_model(family: Family, request: Request, runs: Path) -> Choice:
    """A run that resumes keeps its model, and one with `--init` takes that model's."""
    begun = request.stored or _outlived_its_init(request, runs)
    start = _started_from(family, request.init) if request.init and not begun else {}
    earlier = begun or start
    name = request.model or earlier.get("model") or _best(family, request)
    size = request.size or (name == earlier.get("model") and earlier.get("size")) or "compact"
    if plugins.is_plugin(name):
        # A name in a stored file is not reason enough to import a module.
        if not request.model:
            raise UserError(f"the model is {name}, whose code must be loaded; give it as --model")
    elif name not in (*table.SOLVERS, *table.RETIRED):
        raise UserError(f"{name} is no model for puzzles; choose another --model or --out")
    solver = table.named(name)
    if size not in solver.recipes:
        raise UserError(f"{name} has no size {size}; choose {' or '.join(solver.recipes)}")
    if name == start.get("model") == "general" and size != start.get("size", size):
        raise UserError(f"--init {request.init}: has the size {start['size']}; leave out --size")
    if solver.families and family.name not in solver.families:
        served = [FAMILIES[other] for other in solver.families]
        raise UserError(
            f"{name} reads {' and '.join(map(str, served))} panels alone; "
            f"choose another --model, or use {' or '.join(x.command for x in served)}"
        )

    # A trained `general` of any size takes a short run on a CPU.
    recipe = solver.recipes["compact" if request.init and solver.any_matrix else size]
    from_answers = replace(recipe, supervision="answers")
    if begun:
        if begun["init"] and begun["supervision"] == "answers":
            recipe = from_answers
        data = begun["data"]
        return Choice(solver, size, recipe, bool(data.get("colour")), data.get("side"))
    if not (start and solver.any_matrix):
        return Choice(solver, size, recipe, colour=None if solver.any_matrix else False)
    intake, heads = Intake.of(start), start.get("heads")
    side = None if intake.side == solver.side else intake.side
    return Choice(solver, size, recipe if heads else from_answers, intake.colour, side, heads)


def check_shapes(solver: Solver, source: PuzzleSource) -> None:
    """Refuses puzzles that this model's design cannot take."""
    shapes, name = shapes_of(source), source.description["name"]
    if not solver.any_matrix and shapes.context_panels != (8,):
        raise UserError(
            f"{name}: holds {matrix_name(shapes.context_panels[0])} matrices, but {solver.name} "
            "takes only 3 x 3; use --model general"
        )
    if solver.eight_candidates and shapes.candidates != 8:
        raise UserError(
            f"{name}: not all its puzzles have 8 candidates, as {solver.name} needs; "
            "use --model general"
        )


def _best(family: Family, request: Request) -> str:
    if request.size == "paper" and not family.any_shape:
        return "comparator"
    labelled = request.data == GENERATED and request.supervision in (None, "attributes")
    return family.labelled_model if labelled and family.labelled_model else family.model


def _started_from(family: Family, init: str) -> dict[str, Any]:
    card = model_folder.read_card(model_folder.find(init))
    if card.get("kind", "puzzle") != "puzzle":
        raise UserError(f"--init {init}: is no puzzle solver; start from another model")
    solver = table.SOLVERS.get(card.get("model", ""))
    trained_on = FAMILIES.get(card.get("task", ""), family)
    if solver and solver.slots and trained_on is not family:
        raise UserError(
            f"--init {init}: reads {trained_on} panels alone; "
            f"use {trained_on.command}, or start from another model"
        )
    # An export that no run made does not name its model.
    any_matrix = len(Intake.of(card).context_panels) > 1
    return {"model": "general" if any_matrix else "comparator", **card}


def _outlived_its_init(request: Request, runs: Path) -> dict[str, Any]:
    """If the `--init` model is gone, returns the config of a run that tells what it was."""
    if request.init and not request.out and not find_if_there(request.init):
        for file in sorted(runs.glob("*/config.json")):
            with suppress(UserError):
                if (stored := RunFolder(file.parent).read_config()).get("init") == request.init:
                    return stored
    return {}


def find_if_there(init: str) -> Path | None:
    """Finds the `--init` model, which a run that has begun can do without."""
    with suppress(UserError):
        return model_folder.find(init)
    return None
