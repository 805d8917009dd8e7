"""TensorFlow Serving's REST API: status, metadata and predict."""

import re
from functools import partial
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from serving.common.errors import UserError
from serving.http.bodies import Json, refusal
from serving.http.service import model_of, service_of
from serving.http.tensors import Inference, Signature, from_json, json_request
from serving.runtimes import Outputs

_SIGNATURE = "serving_default"
_TYPES = {"float16": "HALF", "float32": "FLOAT", "float64": "DOUBLE"}


def parse_request(body: bytes, model: Signature) -> Inference:
    """Reads the row form or the columnar form. The reply has the same."""
    with json_request(body) as request:
        if request.get("signature_name") not in (None, "", _SIGNATURE):
            raise UserError(f"the only signature_name is '{_SIGNATURE}'")
        if (in_rows := "instances" in request) == ("inputs" in request):
            raise UserError("the body must have exactly one of 'instances' and 'inputs'")
        if not in_rows:
            columns = _by_name(request["inputs"], model, in_rows)
        elif isinstance(request["instances"], list) and request["instances"]:
            rows = [_by_name(row, model, in_rows) for row in request["instances"]]
            columns = {name: [row[name] for row in rows] for name in model.inputs}
        else:
            raise UserError("'instances' must be a list, and not empty")
        inputs = {x: from_json(columns[x], spec["dtype"], x) for x, spec in model.inputs.items()}
    return Inference(inputs, partial(_reply, in_rows), list(model.outputs))


def _by_name(value: Any, model: Signature, in_rows: bool) -> dict[str, Any]:
    if not isinstance(value, dict):
        if len(model.inputs) > 1:
            raise UserError(f"expected an object with the inputs {list(model.inputs)}")
        return dict.fromkeys(model.inputs, value)
    if in_rows or not model.inputs.keys() <= value.keys():  # TF Serving ignores other columns.
        model.check_names(value)
    return value


def _reply(in_rows: bool, outputs: Outputs) -> Response:
    columns = {name: tensor.tolist() for name, tensor in outputs.items()}
    if len(columns) == 1:
        return Json({"predictions" if in_rows else "outputs": columns.popitem()[1]})
    if not in_rows:
        return Json({"outputs": columns})
    if len({tensor.shape[:1] or name for name, tensor in outputs.items()}) > 1:
        raise UserError("this model's outputs do not divide into rows; send 'inputs'")
    rows = zip(*columns.values(), strict=True)
    return Json({"predictions": [dict(zip(columns, row, strict=True)) for row in rows]})


async def predict(request: Request) -> Response:
    service, model = service_of(request), model_of(request)
    async with service.admit(request) as body:
        return await service.infer(model, parse_request, body, len(body))


async def status(request: Request) -> Response:
    versions = service_of(request).repository.versions(**request.path_params)
    states = [
        {
            "version": str(number),
            "state": "AVAILABLE" if version.model else "END",
            "status": {
                "error_code": "OK" if version.model else "UNKNOWN",
                "error_message": version.error,
            },
        }
        for number, version in versions.items()
    ]
    return Json({"model_version_status": states})


async def metadata(request: Request) -> Response:
    model = model_of(request).signature
    # These are the names that TensorFlow gives the tensors of a SavedModel's signature.
    inputs = {key: _tensor_info(x, f"{_SIGNATURE}_{key}:0") for key, x in model.inputs.items()}
    outputs = {
        key: _tensor_info(model.outputs[key], f"StatefulPartitionedCall:{place}")
        for place, key in enumerate(sorted(model.outputs))
    }
    method = "tensorflow/serving/predict"
    signature = {"inputs": inputs, "outputs": outputs, "method_name": method, "defaults": {}}
    spec = {"name": model.name, "signature_name": "", "version": str(model.version)}
    signatures = {"signature_def": {"signature_def": {_SIGNATURE: signature}}}
    return Json({"model_spec": spec, "metadata": signatures})


def _tensor_info(spec: dict[str, Any], name: str) -> dict[str, Any]:
    dtype = _TYPES.get(spec["dtype"], spec["dtype"].upper())
    dims = [{"size": str(size or -1), "name": ""} for size in spec["shape"]]
    shape = {"dim": dims, "unknown_rank": False}
    return {"dtype": f"DT_{dtype}", "name": name, "tensor_shape": shape}


def routes() -> list[Route]:
    no_labels = refusal(404, "versions have no labels here; name a version, or none")
    no_examples = refusal(400, "these models take tensors, not tf.Example; use :predict")
    found = [Route("/v1/models/{name}/labels/{rest:path}", no_labels, methods=["GET", "POST"])]
    for model in ("/v1/models/{name}/versions/{version}", "/v1/models/{name}"):
        found += [Route(f"{model}:predict", predict, methods=["POST"])]
        for verb in ("classify", "regress"):
            found += [Route(f"{model}:{verb}", no_examples, methods=["POST"])]
        found += [Route(f"{model}/metadata", metadata), Route(model, status)]
    for route in found:
        route.path_regex = re.compile(route.path_regex.pattern, re.IGNORECASE)
    return found
