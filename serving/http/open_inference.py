"""The Open Inference Protocol, version 2, with its extension for binary tensors."""

import math
import re
from functools import cache, partial
from typing import Any

import numpy as np
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from serving.common.cli import VERSION
from serving.common.errors import UserError
from serving.http.bodies import Json, to_json
from serving.http.service import model_of, service_of
from serving.http.tensors import Inference, Signature, from_json, json_request
from serving.runtimes import Outputs

LENGTH_HEADER = "Inference-Header-Content-Length"


def parse_request(length: int, body: bytes, model: Signature) -> Inference:
    """Reads `length` bytes of JSON, and the raw tensors that follow them."""
    if not length:
        return _bare_request(body, model)
    inputs, raw = {}, memoryview(body)[length:]
    with json_request(body[:length]) as request:
        tensors = _named_objects(request.get("inputs"), "inputs")
        model.check_names([tensor["name"] for tensor in tensors])
        for tensor in tensors:
            dtype = model.inputs[tensor["name"]]["dtype"]
            inputs[tensor["name"]], raw = _tensor(tensor, dtype, raw)
    if raw:
        raise UserError(f"{len(raw)} bytes follow the last tensor; check binary_data_size")
    if not isinstance(request.get("id"), str | None):
        raise UserError("'id' must be a string")
    binary, wanted = _parameters(request).get("binary_data_output") is True, {}
    for output in _named_objects(request.get("outputs") or [], "outputs"):
        if output["name"] not in model.outputs:
            raise UserError(f"no output {output['name'][:80]!r}; there are {list(model.outputs)}")
        if unknown := {"classification", "shared_memory_region"} & set(_parameters(output)):
            raise UserError(f"the parameter {min(unknown)} is not supported")
        wanted[output["name"]] = _parameters(output).get("binary_data", binary) is True
    wanted = wanted or dict.fromkeys(model.outputs, binary)
    as_json = [name for name in wanted if not wanted[name]]
    return Inference(inputs, partial(_reply, model, wanted, request.get("id")), as_json)


def _bare_request(body: bytes, model: Signature) -> Inference:
    """Reads a body without JSON: one example for a model's only input."""
    (name, spec), *others = model.inputs.items()
    if others:
        raise UserError(f"{LENGTH_HEADER} is 0, which needs a model with one input; send the JSON")
    shape = [1, *(size or -1 for size in spec["shape"][1:])]
    try:
        tensor = np.frombuffer(body, spec["dtype"]).reshape(shape)
    except ValueError as error:
        raise UserError(f"the raw body does not fit input '{name}': {error}") from error
    wanted = dict.fromkeys(model.outputs, True)
    return Inference({name: tensor}, partial(_reply, model, wanted, None), as_json=())


def _named_objects(value: Any, key: str) -> list[dict[str, Any]]:
    if isinstance(value, list) and all(
        isinstance(x, dict) and isinstance(x.get("name"), str) for x in value
    ):
        return value
    raise UserError(f"'{key}' must be a list of objects, each with a name")


def _parameters(owner: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(parameters := owner.get("parameters") or {}, dict):
        raise UserError("'parameters' must be an object")
    return parameters


def _tensor(tensor: dict[str, Any], dtype: str, raw: memoryview) -> tuple[np.ndarray, memoryview]:
    """Returns an input, and the raw bytes that are left for the next."""
    name, shape = tensor["name"], tensor.get("shape")
    if tensor.get("datatype") != _datatype(dtype):
        raise UserError(f"input '{name}' must have the datatype {_datatype(dtype)}")
    sizes = shape if isinstance(shape, list) and len(shape) <= 16 else [0]
    if not all(type(size) is int and 0 < size < 2**31 for size in sizes):
        raise UserError(f"input '{name}' needs a shape: a list of whole numbers from 1")
    count, size = math.prod(sizes), _parameters(tensor).get("binary_data_size")
    if (size is None) == (tensor.get("data") is None):
        raise UserError(f"input '{name}' needs exactly one of data and binary_data_size")
    if size is None:
        values = from_json(tensor["data"], dtype, name)
        if values.size != count or (values.ndim > 1 and list(values.shape) != sizes):
            raise UserError(f"input '{name}' has data of shape {list(values.shape)}, not {sizes}")
        return values.reshape(sizes), raw
    needed = count * np.dtype(dtype).itemsize
    if size != needed or needed > len(raw):
        raise UserError(
            f"input '{name}' of shape {sizes} needs {needed} bytes, in binary_data_size and in "
            f"the body, where {len(raw)} are left"
        )
    values = np.ndarray(sizes, np.dtype(dtype).newbyteorder("<"), raw)
    # Pixels are used where they lie in the body. Only wider numbers can lie out of step.
    return values.astype(dtype, copy=not values.flags.aligned), raw[needed:]


@cache
def _datatype(dtype: str | np.dtype) -> str:
    return np.dtype(dtype).name.upper().replace("FLOAT", "FP")


def _reply(
    model: Signature, wanted: dict[str, bool], request_id: str | None, outputs: Outputs
) -> Response:
    """`wanted` says of each output to return whether it goes as binary."""
    described, raw = [], []
    for name, binary in wanted.items():
        x = outputs[name]
        entry = {"name": name, "datatype": _datatype(x.dtype), "shape": x.shape}
        if binary:
            raw.append(x.astype(x.dtype.newbyteorder("<"), copy=False).tobytes())
            described.append({**entry, "parameters": {"binary_data_size": x.nbytes}})
        else:
            described.append({**entry, "data": x.ravel().tolist()})
    content = {"model_name": model.name, "model_version": str(model.version), "outputs": described}
    if request_id is not None:
        content["id"] = request_id
    if not raw:
        return Json(content)
    head = to_json(content)
    headers = {LENGTH_HEADER: str(len(head))}
    return Response(b"".join([head, *raw]), 200, headers, "application/octet-stream")


async def infer(request: Request) -> Response:
    service, model = service_of(request), model_of(request)
    async with service.admit(request) as body:
        stated = request.headers.get(LENGTH_HEADER, str(len(body) or 1))
        if not re.fullmatch("[0-9]{1,10}", stated) or (length := int(stated)) > max(len(body), 1):
            raise UserError(f"{LENGTH_HEADER} must be a number up to the body's {len(body)} bytes")
        return await service.infer(model, partial(parse_request, length), body, length)


async def model_metadata(request: Request) -> Response:
    def described(tensors: dict[str, Any]) -> list[dict[str, Any]]:
        return [
            {"name": key, "datatype": _datatype(x["dtype"]), "shape": [n or -1 for n in x["shape"]]}
            for key, x in tensors.items()
        ]

    model = model_of(request)
    versions = service_of(request).repository.versions(model.name)
    return Json(
        {
            "name": model.name,
            "versions": [str(number) for number in sorted(versions) if versions[number].model],
            "platform": "onnx_onnxv1",
            "inputs": described(model.signature.inputs),
            "outputs": described(model.signature.outputs),
        }
    )


async def ready(request: Request) -> Response:
    """Any model will do. One that is half copied must not take the others down."""
    service = service_of(request)
    is_ready = bool(service.repository.newest()) and not service.draining
    return Json({"live": True, "ready": is_ready}, 200 if is_ready else 503)


async def model_ready(request: Request) -> Response:
    service, named = service_of(request), request.path_params
    versions = service.repository.versions(**named)
    is_ready = any(version.model for version in versions.values()) and not service.draining
    return Json({"name": named["name"], "ready": is_ready}, 200 if is_ready else 503)


HEALTH: dict[str, Any] = {"/v2/health/live": Json({"live": True}), "/v2/health/ready": ready}


def routes() -> list[Route]:
    models = ("/v2/models/{name}", "/v2/models/{name}/versions/{version}")
    # Routes are tried in order, so the busiest come first.
    found = [Route(f"{model}/infer", infer, methods=["POST"]) for model in models]
    about = {"name": "keras-relational", "version": VERSION, "extensions": ["binary_tensor_data"]}
    plain = {**HEALTH, "/v2": Json(about), "/v2/": Json(about)}
    found += [Route(path, x, methods=["GET"]) for path, x in plain.items()]
    for model in models:
        found += [Route(model, model_metadata), Route(f"{model}/ready", model_ready)]
    return found
