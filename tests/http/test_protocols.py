"""Both wire formats, against a running server."""

import gzip
import json
import re
import socket
from contextlib import closing

import numpy as np
import ovmsclient
import pytest
import tritonclient.http as triton
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.client import LENGTH_HEADER, binary_request, infer
from tests.helpers import FIXTURES, ROOT, pgm_bytes
from tests.http.models import assert_logits, puzzles

V1, V2 = "/v1/models/tiny:predict", "/v2/models/tiny/infer"


@pytest.fixture
def v2(server):
    with triton.InferenceServerClient(f"127.0.0.1:{server.port}") as connected:
        yield connected


def tensors(inputs, binary=True):
    return [
        triton.InferInput(name, x.shape, "UINT8").set_data_from_numpy(x, binary)
        for name, x in inputs.items()
    ]


def test_tritonclient_reads_health_and_metadata(v2):
    assert v2.is_server_live() and v2.is_server_ready() and v2.is_model_ready("tiny", "2")
    assert not v2.is_model_ready("tiny", "3") and not v2.is_model_ready("other")
    assert v2.get_server_metadata()["extensions"] == ["binary_tensor_data"]
    metadata = v2.get_model_metadata("tiny")
    assert (metadata["versions"], metadata["platform"]) == (["2", "10"], "onnx_onnxv1")
    assert metadata["inputs"][1] == {
        "name": "candidates",
        "datatype": "UINT8",
        "shape": [-1, -1, 160, 160],
    }
    assert metadata["outputs"][0] == {"name": "logits", "datatype": "FP32", "shape": [-1, -1]}


@pytest.mark.parametrize(
    "binary, packing", [(True, None), (True, "gzip"), (True, "deflate"), (False, None)]
)
def test_tritonclient_infers(v2, binary, packing):
    inputs = tensors(puzzles(1, 7 if binary else 3, count=5), binary)
    reply = v2.infer("tiny", inputs, request_id="é", request_compression_algorithm=packing)
    assert_logits(reply.as_numpy("logits"), 1, 7 if binary else 3, count=5)
    assert [reply.get_response()[key] for key in ("id", "model_version")] == ["é", "10"]


def test_tritonclient_picks_outputs_and_their_form_and_gets_causes(v2):
    wanted = [triton.InferRequestedOutput(x, x == "logits") for x in ("probabilities", "logits")]
    reply = v2.infer("tiny", tensors(puzzles()), "2", wanted)
    assert "data" in reply.get_output("probabilities") and "data" not in reply.get_output("logits")
    assert_logits(reply.as_numpy("logits"))
    assert v2.infer("tiny", tensors(puzzles()), outputs=wanted[:1]).as_numpy("logits") is None
    with pytest.raises(triton.InferenceServerException, match=r"400.*expected the inputs"):
        v2.infer("tiny", tensors(puzzles())[:1])


def test_the_manuals_client(server):
    (code,) = re.findall(r"^```py\n(.*?)^```", (ROOT / "docs/server.md").read_text(), re.S | re.M)
    names = puzzles()
    exec(code.replace("8501", str(server.port)).replace('"raven"', '"tiny"'), names)
    assert_logits(names["reply"].as_numpy("logits"))


def test_ovmsclient(server):
    v1 = ovmsclient.make_http_client(f"127.0.0.1:{server.port}")
    status = v1.get_model_status("tiny")
    assert {key: x["state"] for key, x in status.items()} == dict.fromkeys((2, 10), "AVAILABLE")
    # It hands on TF Serving's own spelling as it is, and digests only OpenVINO's.
    metadata = v1.get_model_metadata("tiny", 2)
    assert metadata["model_spec"] == {"name": "tiny", "signature_name": "", "version": "2"}
    signature = metadata["metadata"]["signature_def"]["signature_def"]["serving_default"]
    context, logits = signature["inputs"]["context"], signature["outputs"]["logits"]
    assert [x["size"] for x in context["tensor_shape"]["dim"]] == ["-1", "8", "160", "160"]
    assert (context["dtype"], logits["dtype"]) == ("DT_UINT8", "DT_FLOAT")
    graph = (FIXTURES / "export-v1/saved_model.pb").read_bytes()
    assert context["name"] == "serving_default_context:0"
    for key, tensor in (signature["inputs"] | signature["outputs"]).items():
        # In the SavedModel's signature, a tensor's name follows its key after four bytes.
        assert re.search(f"{key}.{{4}}{tensor['name']}".encode(), graph, re.DOTALL)
    assert_logits(v1.predict(puzzles(2, 4), "tiny")["logits"], 2, 4)
    assert v1.predict({"x": np.float32([[1, 2, 3]])}, "doubler", 1).tolist() == [[2, 4, 6]]
    with pytest.raises(Exception, match="no model 'other'"):
        v1.predict(puzzles(), "other")


def test_row_form(client):
    rows = [{name: x[0].tolist() for name, x in puzzles(i, count=2).items()} for i in (3, 4)]
    body = json.dumps({"signature_name": "serving_default", "instances": rows})
    found = client.post("/V1/Models/tiny/versions/02:Predict", content=body).json()["predictions"]
    assert set(found[0]) == {"logits", "probabilities"}
    assert_logits([row["logits"] for row in found], 3, 5, count=2)


def test_a_single_input_and_output_need_no_names(client):
    route = "/v1/models/doubler:predict"
    for rows in ("[[1, 2.5, NaN]]", '[{"x": [1, 2.5, NaN]}]'):
        reply = client.post(route, content=f'{{"instances": {rows}}}')
        assert reply.text == '{"predictions":[[2.0,5.0,NaN]]}'
    assert client.post(route, json={"inputs": [[1, 2, 3]]}).json() == {"outputs": [[2, 4, 6]]}
    raw = np.float32([1, 2, 3]).tobytes()
    reply = client.post("/v2/models/doubler/infer", content=raw, headers={LENGTH_HEADER: "0"})
    assert np.frombuffer(reply.content[-12:], "<f4").tolist() == [2, 4, 6]


def test_columnar_inputs_may_have_other_keys(client):
    reply = client.post("/v1/models/doubler:predict", json={"inputs": {"x": [[1, 2, 3]], "id": 7}})
    assert reply.json() == {"outputs": [[2, 4, 6]]}


def test_the_servers_metadata_is_there_with_a_slash_too(client):
    assert client.get("/v2/").json() == client.get("/v2").json() != {}


def test_long_json_in_and_out(client):
    x = np.arange(3000.0).reshape(-1, 3)
    reply = client.post("/v1/models/doubler:predict", json={"instances": x.tolist()})
    assert reply.json() == {"predictions": (2 * x).tolist()}
    reply = client.post("/v2/models/doubler/infer", json=v2_json(shape=x.shape, data=x.tolist()))
    assert reply.json()["outputs"][0]["data"] == (2 * x).ravel().tolist()


@pytest.mark.parametrize("model, version", [("tiny", "10"), ("tiny:2", "2")])
def test_every_answer_names_its_model_and_version(client, model, version):
    body, headers = binary_request(puzzles(count=1))
    columns = {name: x.tolist() for name, x in puzzles(count=1).items()}
    for reply in [
        client.post(f"/v2/models/{model}/infer", content=body, headers=headers),
        client.post(f"/v1/models/{model}:predict", json={"inputs": columns}),
        scored := client.post("/score", params={"model": model}, content=pgm_bytes()),
    ]:
        assert (reply.headers["Model-Name"], reply.headers["Model-Version"]) == ("tiny", version)
    assert (scored.json()["model"], scored.json()["version"]) == ("tiny", version)


def v2_json(**changes):
    tensor = {"name": "x", "datatype": "FP32", "shape": [2, 3], "data": [0] * 6}
    return {"inputs": [tensor | changes]}


def test_data_may_be_flat_or_nested(client):
    for data in ([1, 2, 3, 4, 5, 6], [[1, 2, 3], [4, 5, 6]]):
        (output,) = client.post("/v2/models/doubler/infer", json=v2_json(data=data)).json()[
            "outputs"
        ]
        assert (output["shape"], output["data"]) == ([2, 3], [2, 4, 6, 8, 10, 12])


def pixels(value):
    return {"inputs": {"context": value, "candidates": value}}


@pytest.mark.parametrize(
    "route, body, cause",
    [
        (V1, b"", "not valid JSON"),
        pytest.param(V1, b"[" * 100_000, "not valid JSON", id="deep"),
        (V1, b"\xff\xfe\xfd", "not valid JSON"),
        (V1, [], "a JSON object"),
        (V1, {"inputs": 1, "instances": 1}, "exactly one of"),
        (V1, {"instances": []}, "not empty"),
        (V1, {"instances": [[1]]}, "expected an object"),
        (V1, {"inputs": {"context": 1}}, "expected the inputs"),
        (V1, {"inputs": {}, "signature_name": "other"}, "only signature_name"),
        (V1, pixels([[1, 2], [3]]), "ragged"),
        (V1, pixels([256]), "outside the range of uint8"),
        (V1, pixels([-1]), "outside the range of uint8"),
        (V1, pixels([0.5]), "holds a float"),
        (V1, pixels([True]), "holds a bool"),
        (V1, pixels(["1"]), "holds a str"),
        (V1, pixels([{"b64": ""}]), "holds a dict"),
        (V1, {"instances": [{"b64": "iVBORw0K"}]}, "POST /score"),
        (V1, {"instances": [{"image": "iVBORw0K" * 999}]}, "POST /score"),
        (V1, b"\x89PNG\r\n", "POST /score"),
        (V2, {"inputs": [{"name": "image", "datatype": "BYTES"}]}, "POST /score"),
        (V1, {"instances": [{"context": 1, "candidates": 1, "id": 1}]}, "expected the inputs"),
        (V1, pixels([[1]]), "has shape [1, 1]; expected [-1, 8, 160, 160]"),
        ("/v1/models/tiny:classify", {}, "use :predict"),
        (V2, b"", "not valid JSON"),
        (V2, {"inputs": [1]}, "list of objects"),
        *(
            ("/v2/models/doubler/infer", body, cause)
            for body, cause in [
                (v2_json(datatype="FP64"), "datatype FP32"),
                (v2_json(shape=[2**40, 3]), "needs a shape"),
                (v2_json(shape=[3, 2]), "expected [-1, 3]"),
                (v2_json(data=[[0] * 2] * 3), "data of shape [3, 2]"),
                (v2_json(data=[1e300] * 6), "outside the range"),
                (v2_json(data=None), "exactly one of"),
                (v2_json(data=None, parameters={"binary_data_size": 24}), "0 are left"),
                (v2_json() | {"outputs": [{"name": "z"}]}, "no output 'z'"),
                (v2_json() | {"id": 1}, "must be a string"),
            ]
        ),
    ],
)
def test_a_malformed_request_gets_400_and_the_cause(client, route, body, cause):
    reply = client.post(route, content=body if isinstance(body, bytes) else json.dumps(body))
    assert reply.status_code == 400 and cause in reply.json()["error"]


@pytest.mark.parametrize(
    "shapes, cause",
    [
        (((2, 8), (1, 8)), "2 contexts but 1 sets"),
        (((1, 8), (1, 65)), "at most 64"),
        (((129, 8), (129, 1)), "at most 128"),
    ],
)
def test_the_limits_on_puzzles(client, shapes, cause):
    arrays = [np.zeros((*shape, 160, 160), np.uint8) for shape in shapes]
    body, headers = binary_request(dict(zip(puzzles(), arrays, strict=True)))
    reply = client.post(V2, content=body, headers=headers)
    assert reply.status_code == 400 and cause in reply.json()["error"]


def test_binary_bodies_must_add_up(client):
    body, headers = binary_request(puzzles())
    for content, changed, cause in [
        (body[:-1], {}, "bytes"),
        (body + b"x", {}, "1 bytes follow"),
        (body, {LENGTH_HEADER: "-1"}, "must be a number"),
        (body, {LENGTH_HEADER: "0"}, "one input"),
        (body, {"Content-Encoding": "gzip"}, "not gzip"),
        (gzip.compress(body)[:-9], {"Content-Encoding": "gzip"}, "not one whole"),
    ]:
        reply = client.post(V2, content=content, headers=headers | changed)
        assert reply.status_code == 400 and cause in reply.json()["error"]
    assert client.post(V2, content=body, headers={"Content-Encoding": "br"}).status_code == 415


def test_an_oversized_body_gets_413_before_it_is_sent(server, client):
    connection = server.connect()
    connection.request("POST", V2, headers={"Content-Length": str(64 * 2**20 + 1)})
    assert connection.getresponse().status == 413
    connection.close()
    assert client.post("/score", content=iter([bytes(2**20)] * 65)).status_code == 413
    bomb = gzip.compress(bytes(65 * 2**20), 1)
    assert client.post(V1, content=bomb, headers={"Content-Encoding": "gzip"}).status_code == 413


def test_a_client_that_offers_http_2_is_answered_in_http_1(server):
    body, headers = binary_request(puzzles())
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": ""}
    with closing(server.connect()) as connection:
        for _ in range(2):
            assert_logits(infer(connection, "tiny", (body, headers | offer))[2])


def test_endless_headers_are_cut_off(server):
    with socket.create_connection(("127.0.0.1", server.port), 60) as connection:
        connection.sendall(b"GET /v2 HTTP/1.1\r\nHost: here\r\nX-Long: ")
        with pytest.raises(ConnectionError):
            for _ in range(64):
                connection.sendall(b"x" * 2**20)


def test_a_client_that_closes_each_connection_still_gets_its_refusal(server):
    for route, size, status in [(V2, 65, 413), ("/v2/models/other/infer", 16, 404)]:
        connection = server.connect()
        connection.request("POST", route, bytes(size * 2**20), {"Connection": "close"})
        assert connection.getresponse().status == status


@pytest.mark.parametrize(
    "route",
    [
        "/v1/models/other",
        "/v1/models/tiny/versions/3/metadata",
        "/v1/models/tiny/labels/stable",
        "/v2/models/tiny/versions/x",
        "/v2/models/..%2Ftiny",
        "/%2e%2e/app.py",
    ],
)
def test_what_is_not_there_gets_404(client, route):
    reply = client.get(route)
    assert reply.status_code == 404 and reply.json()["error"]


def test_metrics_keep_queue_time_and_compute_time_apart(client):
    def read():
        families = text_string_to_metric_families(client.get("/metrics").text)
        return {(x.name, *x.labels.values()): x.value for f in families for x in f.samples}

    body, headers = binary_request(puzzles(0, 3))
    client.post(V2, content=body, headers=headers)
    before = read()
    client.post(V2, content=body, headers=headers)
    client.get("/some/unknown/route")
    gained = {key: value - before.get(key, 0) for key, value in read().items()}
    for name in ("queue", "compute"):
        assert gained[f"serving_{name}_seconds_count", "tiny"] == 1
        assert gained[f"serving_{name}_seconds_sum", "tiny"] > 0
    assert gained["serving_batch_size_sum", "tiny"] == 3
    assert gained["serving_requests_total", "200", "/v2/models/{name}/infer"] == 1
    assert gained["serving_requests_total", "404", "other"] == 1
