"""Which served solver takes a puzzle, and what to say when the chosen one does not."""

from collections.abc import Callable, Mapping

import numpy as np
from starlette.exceptions import HTTPException

from serving.common.errors import UserError
from serving.formats.fitting import is_coloured
from serving.formats.puzzle import MATRIX_SHAPES, MAX_CANDIDATES, Puzzle, matrix_name
from serving.http.model import Model
from serving.http.repository import Repository
from serving.intake import Intake
from serving.shipped import GENERAL

MAX_PUZZLES = 128
#: Oblong panels are padded to squares before they are resized, to at most so many pixels in all.
_MOST_PIXELS = 2**28
_NONE_FITS = "no served model takes it; serve the shipped model general"


def solvers(repository: Repository) -> list[tuple[Model, Intake]]:
    """Returns the newest version of each solver, with the puzzles that it takes."""
    return [(model, model.intake) for model in repository.newest() if model.intake]


def model_for(repository: Repository, puzzle: Puzzle, options: Mapping[str, str]) -> Model:
    """Returns the model that an upload names, or else `general`, or the only one that takes it."""
    context_panels, candidates = len(puzzle.context), len(puzzle.candidates)
    name, version = options.get("model"), options.get("version") or None

    def fits(intake: Intake) -> bool:
        return intake.takes(context_panels, candidates)

    got = f"{puzzle.source}: is {_described(context_panels, candidates)}"
    served = solvers(repository)
    if not name and not served:
        raise HTTPException(503, "no solver is loaded yet; export one into the models folder")
    if not name and version:
        if len(served) > 1:
            raise UserError(f"a version needs a model; name one of {[x.name for x, _ in served]}")
        name = served[0][0].name
    if name:
        model = repository.get(name, version)
        if model.intake is None:
            raise UserError(f"{name} is no puzzle model; send it tensors")
        if not fits(model.intake):
            raise UserError(f"{got}, but {_limits(model.intake)}; {_advice(repository, fits)}")
        return model
    fitting = {model.name: model for model, intake in served if fits(intake)}
    if not fitting:
        raise UserError(f"{got}, and {_NONE_FITS}")
    if GENERAL in fitting or len(fitting) == 1:
        return fitting.get(GENERAL) or fitting.popitem()[1]
    raise UserError(f"name the model to use, one of {list(fitting)}")


def needs_fitting(repository: Repository, model: Model, inputs: Mapping[str, np.ndarray]) -> bool:
    """Refuses tensors that a solver does not take, and says whether it needs them resized."""
    assert model.intake
    for name, tensor in inputs.items():
        if tensor.ndim - is_coloured(tensor) != 4 or not tensor.size:
            raise model.signature.wrong_shape(name, tensor)
    puzzles, context_panels, *panel = inputs["context"].shape
    others, candidates, *other_panel = inputs["candidates"].shape
    if puzzles != others:
        raise UserError(f"got {puzzles} contexts but {others} sets of candidates")
    if panel != other_panel:
        raise UserError(
            f"a context panel has shape {panel} but a candidate {other_panel}; give them one size"
        )
    if puzzles > MAX_PUZZLES:
        raise UserError(f"got {puzzles} puzzles; send at most {MAX_PUZZLES} a request")
    if candidates > MAX_CANDIDATES:
        raise UserError(f"got {candidates} candidates; send at most {MAX_CANDIDATES}")
    if context_panels not in MATRIX_SHAPES:
        known = ", ".join(f"{count} for {matrix_name(count)}" for count in MATRIX_SHAPES)
        raise UserError(f"got {context_panels} context panels, which is no matrix; send {known}")

    def fits(intake: Intake) -> bool:
        takes_panel = intake.any_size or tuple(panel) == intake.panel_shape
        return takes_panel and intake.takes(context_panels, candidates)

    if not fits(model.intake):
        got = f"got {_described(context_panels, candidates)} and panels of shape {panel}"
        limits = _limits(model.intake)
        if not model.intake.any_size:
            limits += f" and panels of shape {list(model.intake.panel_shape)}"
        raise UserError(f"{got}, but {limits}; {_advice(repository, fits)}")
    if puzzles * (context_panels + candidates) * max(panel) ** 2 > _MOST_PIXELS:
        raise UserError(f"panels of shape {panel} are too long and thin; crop them")
    return tuple(panel) != model.intake.panel_shape


def _described(context_panels: int, candidates: int) -> str:
    noun = "candidate" if candidates == 1 else "candidates"
    return f"a {matrix_name(context_panels)} matrix with {candidates} {noun}"


def _limits(intake: Intake) -> str:
    kinds = " and ".join(map(matrix_name, intake.context_panels))
    count = f" with {intake.candidates} candidates" if intake.candidates else ""
    return f"{intake.name} takes only {kinds} matrices{count}"


def _advice(repository: Repository, fits: Callable[[Intake], bool]) -> str:
    names = [model.name for model, intake in solvers(repository) if fits(intake)]
    return f"use the model {' or '.join(names)}" if names else _NONE_FITS
