"""`POST /score`: an uploaded puzzle, answered with its reasons."""

import base64
import io

import numpy as np
from PIL import Image
from starlette.requests import Request
from starlette.responses import Response

from serving import shipped
from serving.common.errors import UserError
from serving.formats import Puzzle
from serving.http.bodies import Json
from serving.http.model import Model
from serving.http.repository import Repository
from serving.http.service import Service, service_of
from serving.http.uploads import parse_upload
from serving.scorer import Result, read_outputs


async def score(request: Request) -> Response:
    service, kind = service_of(request), request.headers.get("content-type", "")
    async with service.admit(request) as body:
        puzzle, options = await service.apart(parse_upload, body, kind, request.query_params)
        if (panels := options.get("panels", "false").lower()) not in ("true", "false", "1", "0"):
            raise UserError("panels must be true or false")
        models, results = _models_for(service.repository, puzzle, options), {}
        for model in models:
            result = await _result(service, model, puzzle)
            results[result] = model
            if len(models) == 1 or shipped.is_at_home(result):
                break
        else:
            result = shipped.most_at_home(list(results))
        reply = {**result.to_dict(puzzle), "version": str(results[result].version)}
        if panels in ("true", "1"):
            reply["panels"] = await service.apart(_pictures, puzzle)
        return Json(reply)


async def solvers(request: Request) -> Response:
    """Lists the models that `/score` can use."""
    models = _solvers(service_of(request).repository)
    return Json({"models": [{"name": x.name, "version": str(x.version)} for x in models]})


def _solvers(repository: Repository) -> list[Model]:
    return [model for model in map(repository.get, repository.names()) if model.is_puzzle]


def _models_for(repository: Repository, puzzle: Puzzle, options: dict[str, str]) -> list[Model]:
    """Returns the model that is named, or those to try in turn."""
    if name := options.get("model"):
        model = repository.get(name, options.get("version") or None)
        if not model.is_puzzle:
            raise UserError(f"{name} is no puzzle model; send it tensors")
        return [model]
    if options.get("version"):
        raise UserError("a version needs a model; name one")
    models = {model.name: model for model in _solvers(repository)}
    if len(models) == 1:
        return list(models.values())
    if all(name in models and "explanation" in models[name].card for name in shipped.FAMILIES):
        return [models[name] for name in shipped.likeliest_first(puzzle)]
    raise UserError(f"name the model to use, one of {list(models)}")


async def _result(service: Service, model: Model, puzzle: Puzzle) -> Result:
    inputs = {"context": puzzle.context[None], "candidates": puzzle.candidates[None]}
    (result,) = read_outputs(model.card, inputs, await service.infer(model, inputs))
    return result.of(puzzle, model.name)


def _pictures(puzzle: Puzzle) -> dict[str, list[str]]:
    def as_url(panel: np.ndarray) -> str:
        file = io.BytesIO()
        Image.fromarray(panel).save(file, "PNG")
        return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"

    parts = {"context": puzzle.context, "candidates": puzzle.candidates}
    return {name: list(map(as_url, panels)) for name, panels in parts.items()}
