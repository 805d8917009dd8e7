"""Fills in `--model` and `--size` where they are left out, and checks that the model fits."""

from dataclasses import dataclass
from typing import Any

from serving import model_folder
from serving.common.errors import UserError
from serving.formats.puzzle import matrix_name
from serving.intake import Intake
from training.commands.request import Request
from training.common import plugins
from training.common.overrides import refuse_for_others
from training.data.families.family import Family
from training.data.families.table import FAMILIES
from training.data.opening import GENERATED, shapes_of
from training.data.source import PuzzleSource
from training.runs.run_folder import RunFolder
from training.settings import Settings
from training.solvers import table
from training.solvers.solver import Recipe, Solver

#: With these a user asks for another model, so a warning that they do nothing would be too little.
SHAPING = ("latents", "pretrain_steps", "projections", "combiner", "bins", "projection_dim")


@dataclass(frozen=True)
class Choice:
    """A run's model.

    Attributes:
        colour: Whether it takes colours. None leaves that to the data.
        side: The side of its panels, if it starts from a model that has another than the solver's.
        answers_only: Whether it starts from a model that has no heads for rule labels.
        heads: The names of that model's heads, if it has such.
        tuned: Whether it is a trained `general`, which takes a short run on a CPU in any size.
    """

    solver: Solver
    size: str
    colour: bool | None
    side: int | None = None
    answers_only: bool = False
    heads: dict[str, Any] | None = None
    tuned: bool = False

    @property
    def recipe(self) -> Recipe:
        return self.solver.recipes["compact" if self.tuned else self.size]


def choose_model(family: Family, request: Request) -> Choice:
    """A run that resumes keeps its model, and one with `--init` takes that model's."""
    start = _started_from(family, request.init) if request.init else {}
    earlier = start
    if request.out and (folder := RunFolder(request.out)).config.is_file():
        stored = folder.read_config()
        earlier = stored if folder.resumable else start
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
        commands = " or ".join(FAMILIES[served].command for served in solver.families)
        raise UserError(f"{name} {solver.because}; choose another --model, or use {commands}")
    if not solver.colour:
        return Choice(solver, size, colour=False)
    if not start:
        return Choice(solver, size, colour=None)
    intake = Intake.of(start)
    side = None if intake.side == solver.side else intake.side
    heads = start.get("heads")
    return Choice(solver, size, intake.colour, side, "heads" not in start, heads, tuned=True)


def check_settings(solver: Solver, settings: Settings) -> None:
    """Refuses a setting that would shape another model, and that this one would ignore."""
    readers = {name: other.reads for name, other in table.SOLVERS.items()}
    refuse_for_others(solver.name, settings, readers, SHAPING)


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
