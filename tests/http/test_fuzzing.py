"""Whatever is sent, the reply is a result or a refusal with a cause."""

import io
import json
from contextlib import suppress

import httpx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from PIL import Image, ImageDraw

from benchmarks.client import LENGTH_HEADER
from serving import UserError
from serving.formats import Grid
from serving.formats.npz import parse_npz
from serving.formats.pictures.picture_sets import parse_pictures
from tests.helpers import npz_bytes, panels
from tests.serving.sheets import boxed, encoded, halves, ruled

WORDS = "inputs instances outputs name shape datatype data parameters id x y FP32 binary_data_size"
words = st.sampled_from(WORDS.split())
leaves = st.none() | st.booleans() | st.integers() | st.floats() | words | st.text(max_size=4)
values = st.recursive(
    leaves, lambda x: st.lists(x, max_size=4) | st.dictionaries(words, x, max_size=4), max_leaves=12
)
TENSOR = {"name": "x", "shape": [1, 3], "datatype": "FP32"}
GOOD = [
    ("/v1/models/doubler:predict", {"instances": [{"x": [1, 2, 3]}], "signature_name": ""}, b""),
    ("/v1/models/doubler:predict", {"inputs": {"x": [[1, 2, 3]]}}, b""),
    (
        "/v2/models/doubler/infer",
        {
            "id": "a",
            "inputs": [TENSOR | {"data": [1, 2, 3]}],
            "outputs": [{"name": "y", "parameters": {}}],
        },
        b"",
    ),
    (
        "/v2/models/doubler/infer",
        {"inputs": [TENSOR | {"parameters": {"binary_data_size": 12}}], "parameters": {}},
        bytes(12),
    ),
]
many = settings(max_examples=100)


def changed(draw, value):
    """Replaces one value, at any depth."""
    if not value or not isinstance(value, dict | list) or draw(st.integers(0, 5)) == 5:
        return draw(values)
    key = draw(st.sampled_from(list(value if isinstance(value, dict) else range(len(value)))))
    copy = value.copy()
    copy[key] = changed(draw, value[key])
    return copy


@st.composite
def damaged(draw, originals):
    data = bytearray(draw(st.sampled_from(originals)))
    for _ in range(draw(st.integers(1, 3))):
        # Headers and directories lie at the ends.
        at = draw(st.integers(-200, 200) | st.integers(0, len(data)))
        data[at : at + draw(st.integers(0, 4))] = draw(st.binary(max_size=4))
    return bytes(data[: draw(st.none() | st.integers(0, len(data)))])


def assert_handled(reply):
    assert reply.status_code == 200 or (reply.status_code in (400, 404) and reply.json()["error"])


@pytest.mark.parametrize("route, body, raw", GOOD)
@many
@given(st.data())
def test_requests_with_any_value_anywhere(client, route, body, raw, data):
    text = json.dumps(changed(data.draw, body)).encode()
    assert_handled(client.post(route, content=text + raw, headers={LENGTH_HEADER: str(len(text))}))


def form():
    files = {"context": ("a.png", encoded(Image.new("L", (9, 9)))), "candidates": ("b", b"x")}
    headers = {"Content-Type": "multipart/form-data; boundary=edge"}
    return httpx.Request("POST", "/", files=files, data={"grid": "rows=1"}, headers=headers).read()


@many
@given(
    damaged([form()]),
    damaged([b"boundary=edge", b"boundary*=utf-8''edge"]) | st.just(b"boundary=edge"),
)
def test_damaged_forms(client, body, boundary):
    kind = b"multipart/form-data; " + bytes(x for x in boundary if x > 32 and x != 127) + b";"
    assert_handled(client.post("/score", content=body, headers={"Content-Type": kind}))


def stored_npz():
    file = io.BytesIO()
    np.savez(file, image=panels()[:, ::4, ::4], target=3)
    return file.getvalue()


SMALL = boxed(panels()).reduce(3)
FILES = [
    stored_npz(),
    npz_bytes(image=panels()),
    *(encoded(SMALL, x) for x in ("PNG", "JPEG", "WEBP")),
]


@many
@given(damaged(FILES))
def test_damaged_files(client, data):
    assert_handled(client.post("/score", content=data))


def assert_puzzle_or_refusal(read, *arguments):
    with suppress(UserError):
        puzzle = read(*arguments)
        assert len(puzzle.context) in (3, 5, 8) and puzzle.context.ndim == 3
        assert puzzle.context.shape[1:] == puzzle.candidates.shape[1:] == (160, 160)
        assert puzzle.context.dtype == puzzle.candidates.dtype == np.uint8


KEYS = (
    "image target meta_target relation_structure relation_structure_encoded meta_matrix structure"
)
any_array = arrays.arrays(
    arrays.scalar_dtypes()
    | arrays.byte_string_dtypes()
    | arrays.unicode_string_dtypes()
    | arrays.array_dtypes(max_size=2),
    arrays.array_shapes(min_dims=0, min_side=0)
    | st.sampled_from([(1,), (9,), (12,), (8, 9), (4, 12)]),
)


@many
@given(st.dictionaries(st.sampled_from(KEYS.split()), any_array, max_size=2))
def test_npz_files_with_any_array_under_any_key(stored):
    data = npz_bytes(**{"image": panels()[:, ::5, ::5], **stored})
    assert_puzzle_or_refusal(parse_npz, data, "PGM_a_test_1.npz")


places = st.integers(0, 340)
boxes = st.tuples(places, places, places, places)


@many
@given(
    st.sampled_from([SMALL, ruled(panels()).reduce(3), Image.new("L", (300, 340), 255)]),
    st.lists(st.tuples(boxes, st.none() | st.integers(0, 255), st.integers(1, 9)), max_size=4),
    st.booleans(),
)
def test_sheets_that_were_drawn_on(sheet, marks, in_two):
    sheet = sheet.copy()
    for (x, y, width, height), fill, line in marks:
        ImageDraw.Draw(sheet).rectangle((x - 9, y - 9, x + width, y + height), fill, 0, line)
    parts = halves(sheet, sheet.height * 0.59) if in_two else [sheet]
    assert_puzzle_or_refusal(parse_pictures, [("a", encoded(x)) for x in parts], "a")


@many
@given(boxes, boxes, st.integers(0, 9), st.integers(0, 9), st.lists(st.integers(0, 70), max_size=2))
def test_any_stated_grid(context, candidates, rows, columns, side):
    def read():
        first, second = (
            (x // 9, y // 9, 130 + w // 3, 130 + h // 3) for x, y, w, h in (context, candidates)
        )
        return parse_pictures(
            [("a", FILES[2])], "a", Grid(first, second, rows, columns, None, tuple(side))
        )

    assert_puzzle_or_refusal(read)
