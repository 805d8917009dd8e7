"""The routes that people and the page use: `/score`, `/preview` and `/models`."""

from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from serving.common.errors import UserError
from serving.formats.puzzle import MATRIX_SHAPES, Puzzle, matrix_name
from serving.http.bodies import Json
from serving.http.repository import Model, Repository
from serving.http.service import service_of
from serving.http.uploads import is_on, parse_preview, parse_upload
from serving.intake import Shape
from serving.scorer import read_result
from serving.shipped import GENERAL


async def score(request: Request) -> Response:
    """Answers one uploaded puzzle, with reasons."""
    service, kind = service_of(request), request.headers.get("content-type", "")
    read, query = service.upload_readers.run, dict(request.query_params)
    async with service.admit(request, upload=True) as body:
        try:
            puzzle, options, details = await read(parse_upload, kind, query, body=body)
        except UserError as error:
            # So that a client need not tell from the words whether another solver would help.
            return Json({"error": str(error)[:2000], "unread": True}, 400)
        model = _solver_for(service.repository, puzzle, options)
        assert model.intake
        inputs = await service.in_thread(model.intake.of_puzzle, puzzle, service.repository.advice)
        outputs = await service.run(model, inputs)
    result = read_result(model.card, inputs, outputs, 0, puzzle.colours, puzzle.candidate_names)
    reply = result.of(puzzle, model.name, str(model.version)).to_dict(puzzle)
    return Json(reply | details, headers=model.headers)


def _solver_for(repository: Repository, puzzle: Puzzle, options: dict[str, str]) -> Model:
    """Returns the model that an upload names, or else `general`, or the only one that takes it."""
    name, version = options.get("model"), options.get("version") or None
    if not name:
        shape = Shape(len(puzzle.context), len(puzzle.candidates))
        names = repository.solvers(None if version else shape)
        if not repository.solvers():
            raise HTTPException(503, "no solver is loaded yet; export one into the models folder")
        if not names:
            noun = "candidate" if shape.candidates == 1 else "candidates"
            kind = f"a {matrix_name(shape.context)} matrix with {shape.candidates} {noun}"
            raise UserError(f"{puzzle.source}: is {kind}, and {repository.advice(shape)}")
        if version and len(names) > 1:
            raise UserError(f"a version needs a model; name one of {names}")
        if GENERAL not in names and len(names) > 1:
            raise UserError(f"name the model to use, one of {names}")
        name = GENERAL if GENERAL in names else names[0]
    model = repository.get(name, version)
    if model.intake is None:
        raise UserError(f"{name} is no puzzle model; send it tensors")
    return model


async def preview(request: Request) -> Response:
    """Returns a picture in a format that every browser shows, and on request the cells in it."""
    service, with_cells = service_of(request), is_on(request.query_params, "cells")
    async with service.admit(request, upload=True) as body:
        return Json(await service.upload_readers.run(parse_preview, with_cells, body=body))


async def solvers(request: Request) -> Response:
    """Lists the models, and of each solver what it takes and how well it did."""
    return Json({"models": list(map(_described, service_of(request).repository.newest()))})


def _described(model: Model) -> dict[str, Any]:
    intake = model.intake
    described = {
        "name": model.name,
        "version": str(model.version),
        "kind": "puzzle" if intake else "other",
        "inputs": model.signature.inputs,
        "outputs": model.signature.outputs,
    }
    if not intake:
        return described
    data, results = model.card.get("data") or {}, model.card.get("results") or {}
    return {
        **described,
        "matrices": [MATRIX_SHAPES[count] for count in intake.context_panels],
        "candidates": intake.candidates,
        "any_size": intake.any_size,
        "colour": intake.colour,
        "family": model.card.get("task"),
        "generated": "generator_version" in data,
        "regime": data.get("regime"),
        "supervision": model.card.get("supervision"),
        "test_accuracy": results.get("test_accuracy"),
        "test_count": results.get("test_count"),
    }
