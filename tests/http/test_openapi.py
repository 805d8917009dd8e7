"""`/openapi.json` describes the routes for tensors too."""

import re

from openapi_schema_validator import OAS30Validator

from serving.http import open_inference, tf_serving

BODIES = {
    "PredictRequest": {"instances": [[1, 2, 3]]},
    "InferRequest": {
        "inputs": [{"name": "x", "datatype": "FP32", "shape": [1, 3], "data": [1] * 3}]
    },
}


def test_every_route_for_tensors_is_described_as_it_answers(client):
    description = client.get("/openapi.json").json()
    routes = {route.path for route in (*open_inference.routes(), *tf_serving.routes())}
    served = {path for path in routes if not re.search(":classify|:regress|/labels/|/$", path)}
    assert served == {path for path in description["paths"] if path.startswith("/v")}

    def check(message, value):
        schema = message["content"]["application/json"]["schema"]
        OAS30Validator({**schema, "components": description["components"]}).validate(value)

    for path in served:
        ((method, operation),) = description["paths"][path].items()
        body = None
        if request := operation.get("requestBody"):
            body = BODIES[request["content"]["application/json"]["schema"]["$ref"].split("/")[-1]]
            check(request, body)
        reply = client.request(method, path.format(name="doubler", version=1), json=body)
        assert reply.status_code == 200, path
        check(operation["responses"]["200"], reply.json())
