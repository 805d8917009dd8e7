"""The routes that people and the page use: `/score`, `/preview` and `/models`."""

from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from serving.common.errors import UserError
from serving.formats import Puzzle
from serving.formats.puzzle import MATRIX_SHAPES
from serving.http import choosing, previews
from serving.http.bodies import Json
from serving.http.model import Model
from serving.http.service import Service, service_of
from serving.http.uploads import is_on, parse_upload
from serving.scorer import Result, read_outputs


async def score(request: Request) -> Response:
    """Answers one uploaded puzzle, with reasons."""
    service, kind = service_of(request), request.headers.get("content-type", "")
    async with service.admit(request, upload=True) as body:
        query = dict(request.query_params)
        try:
            upload = await service.upload_readers.run(parse_upload, kind, query, body=body)
        except UserError as error:
            # So that a client need not tell from the words whether another solver would help.
            return Json({"error": str(error)[:2000], "unread": True}, 400)
        model = choosing.model_for(service.repository, upload.puzzle, upload.options)
        result = await _result(service, model, upload.puzzle)
    reply = {
        **result.to_dict(upload.puzzle),
        "version": str(model.version),
        "matrix": upload.puzzle.matrix_shape,
        "gap": upload.puzzle.gap_cell,
        "outlines": upload.outlines,
    }
    if upload.panels:
        reply["panels"] = upload.panels
    return Json(reply, headers=model.signature.headers)


async def preview(request: Request) -> Response:
    """Returns a picture in a format that every browser shows, and on request the cells in it."""
    service, with_cells = service_of(request), is_on(request.query_params, "cells")
    async with service.admit(request, upload=True) as body:
        return Json(await service.upload_readers.run(previews.of_picture, with_cells, body=body))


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


async def _result(service: Service, model: Model, puzzle: Puzzle) -> Result:
    assert model.intake
    inputs = await service.in_thread(model.intake.of_puzzle, puzzle)
    outputs = await service.run(model, inputs)
    (result,) = read_outputs(model.card, inputs, outputs, puzzle.candidate_names)
    return result.warned(model.intake.blind_spots(puzzle.panels)).of(puzzle, model.name)
