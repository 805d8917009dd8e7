"""The Open Inference Protocol, version 2, with its extension for binary tensors."""

import json
import math
import re
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from serving.common.errors import UserError
from serving.common.release import VERSION
from serving.http.bodies import Json, json_object
from serving.http.service import model_of, service_of
from serving.http.signature import Signature
from serving.http.tensors import FEW_NUMBERS, SHORT_BYTES, from_json, pointing_files_to_score
from serving.runtimes import Outputs

LENGTH_HEADER = "Inference-Header-Content-Length"


@dataclass(frozen=True)
class Inference:
    """A request. `wanted` says of each output to return whether it goes as binary."""

    inputs: dict[str, np.ndarray]
    wanted: dict[str, bool]
    id: str | None = None


class _Raw(NamedTuple):
    """An input that follows the JSON as bytes, from `start` on."""

    dtype: np.dtype
    shape: list[int]
    start: int

    def read(self, raw: memoryview) -> np.ndarray:
        values = np.ndarray(self.shape, self.dtype.newbyteorder("<"), raw, self.start)
        # Pixels are used where they lie in the body. Only wider numbers can lie out of step.
        return values.astype(self.dtype, copy=not values.flags.aligned)


class _Head(NamedTuple):
    """What a request's JSON says."""

    inputs: dict[str, np.ndarray | _Raw]
    wanted: dict[str, bool]
    id: str | None


def parse_request(body: bytes, length: int, model: Signature) -> Inference:
    """Reads `length` bytes of JSON, and the raw tensors that follow them."""
    raw = memoryview(body)[length:]
    read_head = _short_head if length <= SHORT_BYTES else _head
    head = read_head(body[:length], len(raw), model)
    inputs = {name: x.read(raw) if isinstance(x, _Raw) else x for name, x in head.inputs.items()}
    return Inference(inputs, head.wanted, head.id)


def _head(text: bytes, raw_bytes: int, model: Signature) -> _Head:
    with pointing_files_to_score(text):
        return _checked_head(json_object(text), raw_bytes, model)


#: A client of binary tensors mostly sends the same JSON with every request.
_short_head = lru_cache(maxsize=64)(_head)


def _checked_head(request: dict[str, Any], raw_bytes: int, model: Signature) -> _Head:
    tensors = _named_objects(request.get("inputs"), "inputs")
    model.check_names([tensor["name"] for tensor in tensors])
    inputs, start = {}, 0
    for tensor in tensors:
        dtype = model.inputs[tensor["name"]]["dtype"]
        inputs[tensor["name"]], start = _tensor(tensor, dtype, start, raw_bytes)
    if start < raw_bytes:
        raise UserError(f"{raw_bytes - start} bytes follow the last tensor; check binary_data_size")
    if not isinstance(request.get("id"), str | None):
        raise UserError("'id' must be a string")
    binary, wanted = _parameters(request).get("binary_data_output") is True, {}
    for output in _named_objects(request.get("outputs") or [], "outputs"):
        if output["name"] not in model.outputs:
            raise UserError(f"no output {output['name'][:80]!r}; there are {list(model.outputs)}")
        if unknown := {"classification", "shared_memory_region"} & set(_parameters(output)):
            raise UserError(f"the parameter {min(unknown)} is not supported")
        wanted[output["name"]] = _parameters(output).get("binary_data", binary) is True
    return _Head(inputs, wanted or dict.fromkeys(model.outputs, binary), request.get("id"))


def _bare_request(body: bytes, model: Signature) -> Inference:
    """Reads a body without JSON: one example for a model's only input."""
    (name, spec), *others = model.inputs.items()
    try:
        if not others:
            tensor = np.frombuffer(body, spec["dtype"])
            tensor = tensor.reshape(1, *(size or -1 for size in spec["shape"][1:]))
            return Inference({name: tensor}, dict.fromkeys(model.outputs, True))
    except ValueError as error:
        raise UserError(f"the raw body does not fit input '{name}': {error}") from error
    raise UserError(f"{LENGTH_HEADER} is 0, which needs a model with one input; send the JSON")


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


def _tensor(
    tensor: dict[str, Any], dtype: str, start: int, raw_bytes: int
) -> tuple[np.ndarray | _Raw, int]:
    """Returns an input, and where among the raw bytes the next one starts."""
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
        return values.reshape(sizes), start
    needed = count * np.dtype(dtype).itemsize
    if size != needed or start + needed > raw_bytes:
        raise UserError(
            f"input '{name}' of shape {sizes} needs {needed} bytes, in binary_data_size and in "
            f"the body, where {raw_bytes - start} are left"
        )
    return _Raw(np.dtype(dtype), sizes, start), start + needed


@cache
def _datatype(dtype: str | np.dtype) -> str:
    return np.dtype(dtype).name.upper().replace("FLOAT", "FP")


def _reply(
    model: Signature, wanted: dict[str, bool], request_id: str | None, outputs: Outputs
) -> Response:
    described, raw = [], []
    for name, binary in wanted.items():
        x = outputs[name]
        entry: dict[str, Any] = {
            "name": name,
            "datatype": _datatype(x.dtype),
            "shape": x.shape,
        }
        if binary:
            raw.append(x.astype(x.dtype.newbyteorder("<"), copy=False).tobytes())
            described.append({**entry, "parameters": {"binary_data_size": x.nbytes}})
        else:
            described.append({**entry, "data": x.ravel().tolist()})
    content: dict[str, Any] = {
        "model_name": model.name,
        "model_version": str(model.version),
        "outputs": described,
    }
    if request_id is not None:
        content = {"id": request_id, **content}
    if not raw:
        return Json(content, headers=model.headers)
    head = json.dumps(content, separators=(",", ":")).encode()
    headers = {LENGTH_HEADER: str(len(head)), **model.headers}
    return Response(b"".join([head, *raw]), 200, headers, "application/octet-stream")


async def infer(request: Request) -> Response:
    service, model = service_of(request), model_of(request)
    async with service.admit(request) as body:
        stated = request.headers.get(LENGTH_HEADER, str(len(body) or 1))
        if not re.fullmatch("[0-9]{1,10}", stated) or (length := int(stated)) > max(len(body), 1):
            raise UserError(f"{LENGTH_HEADER} must be a number up to the body's {len(body)} bytes")
        signature, readers = model.signature, service.tensor_readers
        if not length:
            inference = _bare_request(body, signature)
        elif length <= SHORT_BYTES:
            inference = parse_request(body, length, signature)
        else:
            inference = await readers.run(parse_request, length, signature, body=body)
        outputs = await service.infer(model, inference.inputs)
        parts = (signature, inference.wanted, inference.id, outputs)
        as_json = [name for name, binary in inference.wanted.items() if not binary]
        if sum(outputs[name].size for name in as_json) > FEW_NUMBERS:
            return await readers.run(_reply, *parts)
        return _reply(*parts)


async def server_metadata(request: Request) -> Response:
    extensions = ["binary_tensor_data"]
    return Json({"name": "keras-relational", "version": VERSION, "extensions": extensions})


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


async def live(request: Request) -> Response:
    return Json({"live": True})


async def ready(request: Request) -> Response:
    service = service_of(request)
    is_ready = service.repository.is_ready() and not service.draining
    return Json({"live": True, "ready": is_ready}, 200 if is_ready else 503)


async def model_ready(request: Request) -> Response:
    service, named = service_of(request), request.path_params
    versions = service.repository.versions(named["name"], named.get("version"))
    is_ready = any(version.model for version in versions.values()) and not service.draining
    return Json({"name": named["name"], "ready": is_ready}, 200 if is_ready else 503)


HEALTH = {"/v2/health/live": live, "/v2/health/ready": ready}


def routes() -> list[Route]:
    models = ("/v2/models/{name}", "/v2/models/{name}/versions/{version}")
    # Routes are tried in order, so the busiest come first.
    found = [Route(f"{model}/infer", infer, methods=["POST"]) for model in models]
    found += [Route(*item) for item in HEALTH.items()]
    found += [Route("/v2", server_metadata), Route("/v2/", server_metadata)]
    for model in models:
        found += [Route(model, model_metadata), Route(f"{model}/ready", model_ready)]
    return found
