"""Each way in which people save a puzzle again gives the same puzzle, or says why not."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from serving import UserError
from serving.formats import read_puzzles
from serving.formats.npz import from_arrays, parse_npz
from tests.helpers import npz_bytes, panels, pgm_bytes, raven_bytes
from training.data import pgm, raven


def last(x):
    return np.ascontiguousarray(x.transpose(1, 2, 0))


def as_pgm(x):
    return x.reshape(*x.shape[1:], 16)


ORDERS = {
    "panels first": lambda x: x,
    "PGM's order": as_pgm,
    "panels last": last,
}
SCRAMBLES = [
    lambda x: as_pgm(x).transpose(2, 0, 1),
    lambda x: as_pgm(x).T,
    lambda x: last(x).reshape(x.shape),
]
TYPES = {
    "channel axis": lambda x: x[..., None],
    "inner channel axis": lambda x: x[:, None],
    "batch axis": lambda x: x[None],
    "grey as RGB": lambda x: np.stack([x] * 3, axis=-1),
    "int64": lambda x: x.astype(np.int64),
    "big-endian": lambda x: x.astype(">i4"),
    "floats to 1": lambda x: x / 255,
    "float32 to 1": lambda x: (x / 255).astype(np.float32),
    "float16 to 1": lambda x: (x / 255).astype(np.float16),
    "floats to 255": lambda x: x.astype(np.float32),
}


def read(image):
    puzzle = from_arrays({"image": image}, "x")
    return np.concatenate([puzzle.context, puzzle.candidates])


def assert_every_order_reads(image):
    methods = [Image.Resampling[name] for name in ("NEAREST", "BOX", "BILINEAR", "BICUBIC")]
    halves = [np.array([Image.fromarray(x).resize((80, 80), m) for x in image]) for m in methods]
    for stored in (image, *halves):
        expected = stored.repeat(times := 160 // stored.shape[1], 1).repeat(times, 2)
        wrong = [
            name for name, f in ORDERS.items() if not np.array_equal(read(f(stored)), expected)
        ]
        assert wrong == []
        for scramble in SCRAMBLES:
            with pytest.raises(UserError, match=r"is scrambled.*reshape"):
                read(scramble(stored))


@settings(max_examples=50)
@given(st.integers(0, 10**6), st.sampled_from([0, 0.5]))
def test_every_order_of_pgm_like_panels(index, distraction):
    """Without distractors the panels are nearly alike, which misleads simple tests."""
    scene = pgm.PgmGenerator(distraction=distraction).scene("test", index)
    assert_every_order_reads(pgm.draw(scene.shapes, scene.lines))


@settings(max_examples=50)
@given(st.integers(0, 10**6))
def test_every_order_of_raven_panels(index):
    scene = raven.RavenGenerator().scene("test", index)
    assert_every_order_reads(raven.draw(scene.layout, scene.panels))


@pytest.mark.parametrize("line", range(6))
@pytest.mark.parametrize("kind", range(7))
def test_every_order_where_one_fixed_line_outweighs_one_shape(line, kind):
    shapes, lines = np.full((16, 9, 3), -1), np.full((16, 6), -1)
    shapes[:, 0], lines[:, line] = [(kind, panel % 3, 5) for panel in range(16)], 0
    assert_every_order_reads(pgm.draw(shapes, lines))


@pytest.mark.parametrize("index", [67, 494])
def test_every_order_where_a_blurred_divider_outweighs_the_shapes(index):
    scene = raven.RavenGenerator().scene("train", index)
    assert_every_order_reads(raven.draw(scene.layout, scene.panels))


@pytest.mark.parametrize("name", ["raven.tar.gz", "pgm-published", "sheets"])
def test_every_order_of_outside_panels(reference, name):
    for puzzle in read_puzzles(reference / name):
        assert_every_order_reads(np.concatenate([puzzle.context, puzzle.candidates]))


def test_flat_panels_keep_their_order():
    assert_every_order_reads(np.arange(0, 160, 10, np.uint8).repeat(160**2).reshape(16, 160, 160))


@pytest.mark.parametrize("change", TYPES.values(), ids=TYPES)
@pytest.mark.parametrize("order", ORDERS)
def test_every_type_in_every_order(order, change):
    puzzle = parse_npz(npz_bytes(image=change(ORDERS[order](panels()))), "x")
    np.testing.assert_array_equal(np.concatenate([puzzle.context, puzzle.candidates]), panels())
    assert puzzle.context.dtype == np.uint8


def test_another_size_is_resampled():
    doubled = panels().repeat(2, 1).repeat(2, 2)
    assert np.abs(read(doubled).astype(int) - panels()).mean() < 3


def test_fortran_order_is_read_when_pgms_dot_shows_which_way_is_up():
    np.testing.assert_array_equal(read(np.asfortranarray(last(panels()))), panels())
    np.testing.assert_array_equal(read(np.asfortranarray(panels())), panels())


def raven_panels():
    scene = raven.RavenGenerator().scene("test", 2)
    return raven.draw(scene.layout, scene.panels)


AMBIGUOUS = {
    "RAVEN.T": (raven_panels().T, "rows and columns swapped"),
    "PGM.T, copied": (panels().T.copy(), "rows and columns swapped"),
    "minus one to one": (panels() / 127.5 - 1, "runs from -1 to 1"),
    "standardised": (panels() / 64.0, "runs from 0 to 3.98"),
    "zeros and ones": (panels() // 255, "runs from 0 to 1;"),
    "16 bits": (panels().astype(np.uint16) * 257, "to 65535"),
    "NaN": (np.where(panels() > 0, 1, np.nan), "runs from nan"),
    "bool": (panels() > 128, "holds bool"),
    "colour": (np.stack([panels(), panels(1), panels()], axis=-1), "in colour"),
    "panels last at another size": (last(panels()[:, :96, :96]), r"shape \(96, 96, 16\)"),
    "oblong": (panels()[:, :80], r"shape \(16, 80, 160\)"),
    "two puzzles": (np.stack([panels()] * 2), r"shape \(2, 16, 160, 160\)"),
}


@pytest.mark.parametrize("image, message", AMBIGUOUS.values(), ids=AMBIGUOUS)
def test_what_could_be_misread_is_refused(image, message):
    with pytest.raises(UserError, match=f"^bad.npz: .*{message}"):
        parse_npz(npz_bytes(image=image), "bad.npz")


def labels(data):
    puzzle = parse_npz(data, "x.npz")
    return puzzle.answer, puzzle.family, puzzle.rules, puzzle.meta_target.tolist(), puzzle.layout


ONLY_STRINGS = {"relation_structure_encoded": None, "meta_target": None}
SAME_LABELS = {
    "byte strings alone": ONLY_STRINGS,
    "text strings alone": {**ONLY_STRINGS, "relation_structure": [["shape", "position", "OR"]]},
    "no strings": {"relation_structure": None},
    "pickled strings beside the bits": {"relation_structure": np.array(["shape"], object)},
    "no meta_target": {"meta_target": None},
    "meta_target in a row": {"meta_target": [[1.0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0]]},
    "unpadded bits": {"relation_structure_encoded": [[1, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0]]},
    "target in a list": {"target": [3.0]},
}


@pytest.mark.parametrize("changes", SAME_LABELS.values(), ids=SAME_LABELS)
def test_pgm_labels(changes):
    assert labels(pgm_bytes(3, **changes)) == labels(pgm_bytes(3))


def test_raven_labels():
    text = ["Scene", "Singleton", "Grid", "Distribute_Four"]
    changed = raven_bytes(2, structure=text, meta_target=None, predict=[1, 2])
    assert labels(changed) == labels(raven_bytes(2))


ODD_KEYS = {
    "relation_structure": pgm_bytes(3, **ONLY_STRINGS, relation_structure=[["shape", "x", "OR"]]),
    "meta_target": pgm_bytes(3, meta_target=np.ones(5)),
    "relation_structure_encoded": pgm_bytes(3, relation_structure_encoded=np.full((4, 12), 0.5)),
    "meta_matrix": raven_bytes(3, meta_matrix=np.ones((16, 9))),
    "structure": raven_bytes(3, structure=np.array([{}])),
    "category": raven_bytes(3, category=np.ones(3)),
}


@pytest.mark.parametrize("key", ODD_KEYS)
def test_an_optional_key_that_is_not_understood_is_left_out(key):
    puzzle = parse_npz(ODD_KEYS[key], "odd.npz")
    assert (puzzle.answer, puzzle.ignored, key in puzzle.labels) == (3, (key,), False)
    np.testing.assert_array_equal(puzzle.context, panels(3)[:8])


def test_pgms_matrix_may_have_the_name_that_its_readme_gives():
    matrix = parse_npz(pgm_bytes(), "x").labels["relation_structure_encoded"]
    renamed = pgm_bytes(**ONLY_STRINGS, relation_structure=None, meta_matrix=matrix)
    assert labels(renamed) == labels(pgm_bytes())
