"""Matrices of every kind on every route, with hand-made solvers whose logits are known."""

import numpy as np
import pytest

from benchmarks.client import binary_request
from serving.http.repository import Model, Repository
from tests.helpers import npz_bytes
from tests.http.models import flat_puzzle, write_matcher


def by_binary(client, model, inputs):
    body, headers = binary_request(inputs, binary_reply=False)
    reply = client.post(f"/v2/models/{model}/infer", content=body, headers=headers).json()
    return reply.get("error") or reply["outputs"][0]["data"]


def by_rows(client, model, inputs):
    row = {name: x[0].tolist() for name, x in inputs.items()}
    reply = client.post(f"/v1/models/{model}:predict", json={"instances": [row]}).json()
    return reply.get("error") or reply["predictions"][0]["logits"]


@pytest.mark.parametrize("send", [by_binary, by_rows])
@pytest.mark.parametrize(
    "model, context_panels, candidates, panel",
    [
        ("grey", 3, 2, (16, 16)),
        ("grey", 8, 64, (9, 9)),
        ("grey", 3, 5, (40, 40, 3)),
        ("colour", 5, 4, (16, 16, 3)),
        ("colour", 5, 4, (33, 33)),
    ],
)
def test_tensors_of_any_size_and_colour(mixed, send, model, context_panels, candidates, panel):
    inputs, logits = flat_puzzle(context_panels, candidates, panel)
    np.testing.assert_allclose(send(mixed, model, inputs), logits, atol=1e-3)


@pytest.mark.parametrize("send", [by_binary, by_rows])
@pytest.mark.parametrize(
    "model, context_panels, candidates, panel, cause",
    [
        ("tiny", 3, 4, (16, 16), "tiny takes only 3 x 3 matrices; use the model grey"),
        ("tiny", 8, 4, (16, 16), "tiny needs them resized to [160, 160]; use the model grey"),
        ("grey", 5, 4, (16, 16), "takes only 2 x 2 and 3 x 3 matrices; use the model colour"),
        ("colour", 5, 6, (16, 16), "colour takes exactly 4; no served model takes it"),
        ("grey", 4, 4, (16, 16), "4 context panels; a matrix has 3"),
        ("grey", 3, 2, (1, 9000), "too long and thin"),
    ],
)
def test_a_shape_that_a_model_does_not_take(
    mixed, send, model, context_panels, candidates, panel, cause
):
    assert cause in send(mixed, model, flat_puzzle(context_panels, candidates, panel)[0])


def test_metadata_frees_the_sizes_that_the_server_takes_freely(mixed):
    shapes = [x["shape"] for x in mixed.get("/v2/models/colour").json()["inputs"]]
    assert shapes == [[-1, -1, -1, -1, 3], [-1, 4, -1, -1, 3]]
    listed = {x["name"]: x["matrices"] for x in mixed.get("/models").json()["models"]}
    assert listed == {"colour": [[2, 3]], "grey": [[2, 2], [3, 3]], "tiny": [[3, 3]]}


def test_a_model_is_run_on_every_kind_of_matrix_before_it_serves(tmp_path, monkeypatch):
    seen, run = [], Model.run
    monkeypatch.setattr(Model, "run", lambda x, y: seen.append(y["context"].shape) or run(x, y))
    write_matcher(tmp_path / "all/1")
    Repository(tmp_path)
    assert [shape[1] for shape in seen] == [3, 5, 8]


def upload(client, inputs, **options):
    data = npz_bytes(**{name: x[0] for name, x in inputs.items()})
    return client.post("/score", params=options, content=data).json()


@pytest.mark.parametrize(
    "context_panels, panel, model, matrix",
    [(3, (96, 96), "grey", [2, 2]), (5, (50, 50, 3), "colour", [2, 3])],
)
def test_an_upload_goes_to_the_solver_that_takes_it(mixed, context_panels, panel, model, matrix):
    inputs, logits = flat_puzzle(context_panels, 4, panel)
    result = upload(mixed, inputs, panels="true")
    assert (result["model"], result["letter"], result["matrix"]) == (model, "B", matrix)
    expected = np.exp(logits) / np.exp(logits).sum()
    np.testing.assert_allclose(result["probabilities"], expected, atol=1e-5)
    assert [len(x) for x in result["panels"].values()] == [context_panels, 4]


def test_an_upload_keeps_its_colours_for_a_solver_that_sees_them(mixed):
    red = np.full((20, 20, 3), [200, 0, 0], np.uint8)
    green = np.full((20, 20, 3), [0, 102, 0], np.uint8)  # as bright as the red
    inputs = {
        "context": np.stack([red] * 5)[None],
        "candidates": np.stack([green] * 3 + [red])[None],
    }
    assert upload(mixed, inputs)["probabilities"][3] > 0.99


@pytest.mark.parametrize(
    "context_panels, candidates, options, cause",
    [
        (3, 4, {"model": "tiny"}, "but tiny takes only 3 x 3 matrices; use the model grey"),
        (5, 6, {}, "is a 2 x 3 matrix with 6 candidates, and no served model takes it"),
        (8, 4, {}, "name the model to use, one of ['grey', 'tiny']"),
        (3, 4, {"version": "1"}, "a version needs a model"),
    ],
)
def test_an_upload_that_no_model_or_several_take(mixed, context_panels, candidates, options, cause):
    inputs, _ = flat_puzzle(context_panels, candidates, (20, 20))
    assert cause in upload(mixed, inputs, **options)["error"]
