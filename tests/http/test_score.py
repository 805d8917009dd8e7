import base64
import io
import json
import zipfile

import numpy as np
import pytest
from openapi_schema_validator import OAS30Validator
from openapi_spec_validator import validate
from PIL import Image

from tests.helpers import FIXTURES, panels, pgm_bytes
from tests.http.models import LOGITS
from tests.serving.sheets import boxed, encoded, halves, misplacement

SHEET = encoded(boxed(panels(1)))
CONTEXT, CANDIDATES = map(encoded, halves(boxed(panels(1))))
PANELS = [(f"{i}.png", encoded(Image.fromarray(x))) for i, x in enumerate(panels(1))]
GRID = "context=30,40,542,552 candidates=30,620,718,956 side=160"
#: The corners of the sheet's nine matrix cells and eight candidates.
CORNERS = np.array(
    [(30 + k % 3 * 176, 40 + k // 3 * 176) for k in range(9)]
    + [(30 + k % 4 * 176, 620 + k // 4 * 176) for k in range(8)]
)[:, None] + 160 * np.array([[0, 0], [1, 0], [1, 1], [0, 1]])


def marked(corners=CORNERS, picture=0, sheet=SHEET, **options):
    """A request with these cells, of which the last eight are the candidates."""
    cells = [{"picture": picture, "corners": x} for x in np.asarray(corners).tolist()]
    text = json.dumps({"context": cells[:-8], "candidates": cells[-8:]})
    return {"files": {"file": ("a", sheet)}, "data": {"cells": text, **options}}


def panels_of(result):
    urls = [*result["panels"]["context"], *result["panels"]["candidates"]]
    return np.stack([Image.open(io.BytesIO(base64.b64decode(x.partition(",")[2]))) for x in urls])


def document():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo("word/document.xml"), "<p/>")
    return file.getvalue()


@pytest.mark.parametrize(
    "request_",
    [
        {"content": pgm_bytes(1)},
        {"content": SHEET},
        {"files": {"file": ("a.npz", pgm_bytes(1))}, "data": {"model": "tiny", "grid": ""}},
        {"files": {"file": ("named wrongly.npz", SHEET)}},
        {"files": {"file": encoded(boxed(panels(1), frame=0))}, "data": {"grid": GRID}},
        {"files": {"candidates": ("a", CANDIDATES), "context": ("b", CONTEXT)}},
        {"files": [("file", ("a", CANDIDATES)), ("file", ("b", CONTEXT))]},
        {"files": [("file", file) for file in sorted(PANELS)]},
        marked(),
        marked(np.delete(CORNERS, 8, axis=0), sheet=encoded(boxed(panels(1), frame=0))),
    ],
    ids=["npz", "sheet", "form", "by content", "grid", "fields", "pair", "panels", "cells", "bare"],
)
def test_every_kind_of_upload_gives_the_same_puzzle(client, request_):
    result = client.post("/score?panels=true", **request_).json()
    assert (result["answer"], result["model"]) == (LOGITS[1].argmax(), "tiny")
    np.testing.assert_array_equal(panels_of(result)[:, 1:-1, 1:-1], panels(1)[:, 1:-1, 1:-1])


@pytest.mark.parametrize("scale, degrees", [(1, 0), (0.7, 0), (1, 3), (4, 0)])
def test_roughly_marked_cells_snap_to_their_frames(client, scale, degrees):
    sheet, turn = boxed(panels(1)), np.radians(degrees)
    middle, sin, cos = np.divide(sheet.size, 2), np.sin(turn), np.cos(turn)
    sheet = sheet.rotate(degrees, Image.BICUBIC, fillcolor=255)
    true = scale * (middle + (CORNERS - middle) @ [[cos, -sin], [sin, cos]])
    rough = true + scale * np.random.default_rng(0).uniform(-7, 7, (17, 1, 2))
    result = client.post(
        "/score?panels=1", **marked(rough, sheet=encoded(sheet, scale=scale))
    ).json()
    assert misplacement(panels_of(result), panels(1)) < 2
    found = np.delete([x["corners"] for x in result["outlines"]] - true, 8, axis=0)
    assert abs(found).max() < 2 * scale


def test_cells_marked_at_the_edge_of_grey_paper_snap_to_their_frames(client):
    sheet = boxed(panels(1)).crop((28, 0, 780, 1020)).point(lambda grey: 0.8 * grey)
    request = marked(3.5 * (CORNERS - (28, 0)), sheet=encoded(sheet, scale=3.5))
    result = client.post("/score?panels=1", **request).json()
    assert abs(panels_of(result) - panels(1).astype(int)).mean() < 4


def test_the_empty_one_among_marked_cells_is_the_gap(client):
    def reply(*matrix):
        return client.post("/score", **marked(CORNERS[[*matrix, *range(9, 17)]])).json()

    assert reply(*range(9))["gap"] == 8 and reply(0, 1, 2, 3, 8, 4, 5, 6, 7)["gap"] == 4
    assert "no cell of the matrix is clearly" in reply(*range(8), 0)["warnings"][0]


def test_a_preview_finds_the_cells_wherever_they_lie(client):
    matrix, candidates = halves(boxed(panels(1)))
    sheet = Image.new("L", (780, 1020), 255)
    sheet.paste(candidates)
    sheet.paste(matrix, (0, 430))
    cells = client.post("/preview?cells=true", content=encoded(sheet)).json()["cells"]
    found = [x["corners"] for x in cells["context"] + cells["candidates"]]
    moved = np.array([[[0, 430]]] * 9 + [[[0, -590]]] * 8)
    np.testing.assert_allclose(found, CORNERS + moved, atol=3)
    for size in [(1, 1), (3000, 1), (200, 200)]:
        blank = client.post("/preview?cells=1", content=encoded(Image.new("L", size, 255)))
        assert blank.json()["cells"] == {"context": [], "candidates": []}


def test_a_refusal_says_whether_the_files_were_read(client):
    assert client.post("/score", content=CONTEXT).json()["unread"] is True
    assert list(client.post("/score?model=doubler", content=SHEET).json()) == ["error"]


def test_every_model_is_listed_with_its_tensors(client):
    listed = {x["name"]: x for x in client.get("/models").json()["models"]}
    assert (listed["tiny"]["kind"], listed["doubler"]["kind"]) == ("puzzle", "other")
    assert listed["doubler"]["inputs"] == {"x": {"dtype": "float32", "shape": [None, 3]}}


def test_outlines_count_the_pictures_as_they_were_sent(client):
    files = [("file", ("options.png", CANDIDATES)), ("file", ("matrix.png", CONTEXT))]
    outlines = client.post("/score", files=files).json()["outlines"]
    assert [outline["picture"] for outline in outlines] == [1] * 9 + [0] * 8
    np.testing.assert_allclose(outlines[0]["corners"][::2], [[30, 40], [190, 200]], atol=3)


def test_the_only_solver_needs_no_name_beside_a_version(client):
    assert client.post("/score?version=2", content=pgm_bytes()).json()["version"] == "2"


def test_a_sheet_with_few_candidates_gets_a_warning(client):
    result = client.post("/score", content=encoded(boxed(panels(1)).crop((0, 0, 780, 790)))).json()
    assert result["warnings"][0] == "found 4 candidates; if there are more, state the grid"


def test_the_openapi_description_is_valid_and_describes_the_replies(client):
    description = client.get("/openapi.json").json()
    validate(description)
    for name, reply in [
        ("Result", client.post("/score?panels=1&model=tiny&version=2", content=pgm_bytes())),
        ("Result", client.post("/score", content=SHEET)),
        ("Preview", client.post("/preview", content=SHEET)),
        ("Error", client.post("/score")),
        ("Models", client.get("/models")),
    ]:
        OAS30Validator(description["components"]["schemas"][name]).validate(reply.json())


@pytest.mark.parametrize(
    "request_, status, cause",
    [
        ({}, 400, "no file was sent"),
        ({"content": b"PK and no more"}, 400, "not an npz file"),
        ({"content": PANELS[0][1]}, 400, "state the grid"),
        ({"content": SHEET, "params": {"grid": "3x3"}}, 400, "cannot read '3x3'"),
        ({"content": SHEET, "params": {"modle": "tiny"}}, 400, "unknown option 'modle'"),
        ({"content": SHEET, "params": {"model": "doubler"}}, 400, "no puzzle model"),
        ({"content": SHEET, "params": {"version": "3"}}, 404, "tiny has no version '3'"),
        ({"content": SHEET, "params": {"model": "tiny:2", "version": "10"}}, 400, "give one"),
        ({"files": {"file": ("a.png", b"")}}, 400, "a.png: is empty"),
        ({"files": {"file": ("a.docx", document())}}, 400, "a.docx: is a document"),
        ({"files": [("file", file) for file in PANELS[:5]]}, 400, "5 pictures make no puzzle"),
        (
            {"files": [*[("context", CONTEXT)] * 2, *(("candidates", x) for x in PANELS[8:])]},
            400,
            "2 context and 8",
        ),
        ({"files": [("context", x) for x in PANELS]}, 400, "both context and candidates"),
        ({"files": [("file", pgm_bytes())] * 2}, 400, "one puzzle a request"),
        ({"files": [("file", PANELS[0])] * 99}, 400, "too many parts"),
        ({"content": b"--x\r\n", "headers": {"Content-Type": "multipart/form-data"}}, 400, "form"),
        ({"content": SHEET, "params": {"cells": "[1]"}}, 400, "cells: write"),
        (marked(picture=-1), 400, "cells: write"),
        (marked(CORNERS[:, :3]), 400, "cells: write"),
        (marked(CORNERS[2:]), 400, "the matrix has 7 cells"),
        (marked(CORNERS * np.nan), 400, "outside its picture"),
        (marked(CORNERS * 9), 400, "outside its picture"),
        (marked(CORNERS / 20), 400, "under 12 pixels"),
        (marked(CORNERS[:, ::-1]), 400, "not clockwise"),
        (marked(grid=GRID), 400, "either grid or cells"),
        # A path is never opened, wherever it stands.
        ({"content": SHEET, "params": {"model": str(FIXTURES / "export-v1")}}, 404, "no model"),
        ({"files": {"file": (None, str(FIXTURES / "expected-v1.npz"))}}, 400, "not a readable"),
        ({"files": {"path": (None, "a.npz")}}, 400, "unknown form field 'path'"),
    ],
)
def test_a_mistake_gets_its_cause(client, request_, status, cause):
    reply = client.post("/score", **request_)
    assert reply.status_code == status and cause in reply.json()["error"]
