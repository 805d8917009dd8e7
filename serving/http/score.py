"""The routes that people and the page use: `/score`, `/preview` and `/models`."""

from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from serving import shipped
from serving.formats import Puzzle
from serving.formats.puzzle import MATRIX_SHAPES
from serving.http import choosing, previews
from serving.http.bodies import Json
from serving.http.model import Model
from serving.http.service import Service, service_of
from serving.http.uploads import parse_upload
from serving.intake import Intake
from serving.scorer import Result, read_outputs


async def score(request: Request) -> Response:
    """Answers one uploaded puzzle, with reasons."""
    service, kind = service_of(request), request.headers.get("content-type", "")
    async with service.admit(request, upload=True) as body:
        query = dict(request.query_params)
        upload = await service.upload_readers.run(parse_upload, kind, query, body=body)
        models = choosing.models_for(service.repository, upload.puzzle, upload.options)
        model, result = await _best_result(service, models, upload.puzzle)
    reply = {
        **result.to_dict(upload.puzzle),
        "version": str(model.version),
        "matrix": upload.puzzle.matrix_shape,
        "outlines": upload.outlines,
    }
    if upload.panels:
        reply["panels"] = upload.panels
    return Json(reply, headers=model.signature.headers)


async def preview(request: Request) -> Response:
    """Returns a picture in a format that every browser shows, so that a grid can be drawn on it."""
    service = service_of(request)
    async with service.admit(request, upload=True) as body:
        return Json(await service.upload_readers.run(previews.of_picture, body=body))


async def solvers(request: Request) -> Response:
    """Lists the models that `/score` can use, with what each takes and how well it did."""
    served = choosing.solvers(service_of(request).repository)
    return Json({"models": [_described(model, intake) for model, intake in served]})


def _described(model: Model, intake: Intake) -> dict[str, Any]:
    data, results = model.card.get("data") or {}, model.card.get("results") or {}
    return {
        "name": model.name,
        "version": str(model.version),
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


async def _best_result(
    service: Service, models: list[Model], puzzle: Puzzle
) -> tuple[Model, Result]:
    """Tries the models in turn, and chooses among them as `ShippedScorer` does."""
    tried: dict[Result, Model] = {}
    for model in models:
        assert model.intake
        inputs = await service.in_thread(model.intake.of_puzzle, puzzle)
        (result,) = read_outputs(model.card, inputs, await service.run(model, inputs))
        result = result.of(puzzle, model.name)
        if len(models) == 1 or shipped.settles(result, puzzle):
            return model, result
        tried[result] = model
    best = shipped.best_of(list(tried), puzzle)
    return tried[best], best
