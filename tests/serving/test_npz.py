import gc
import io
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from serving import UserError
from serving.formats.npz import parse_npz
from serving.formats.rules import PGM_RULES, RAVEN_RULES
from tests.helpers import npz_bytes, panels, pgm_bytes, raven_bytes

GOOD = pgm_bytes(3)


def all_panels(puzzle):
    return np.concatenate([puzzle.context, puzzle.candidates])


def test_pgm_is_reshaped_not_transposed():
    puzzle = parse_npz(GOOD, "neutral/PGM_neutral_val_3.npz")
    assert puzzle.context.dtype == np.uint8
    np.testing.assert_array_equal(all_panels(puzzle), panels(3))
    assert (puzzle.answer, puzzle.family, puzzle.split) == (3, "pgm", "val")
    assert (puzzle.rules, puzzle.layout) == (("shape position OR",), None)


def test_raven_gives_its_label_rules_and_layout():
    puzzle = parse_npz(raven_bytes(2), "RAVEN_2_train.npz")
    np.testing.assert_array_equal(all_panels(puzzle), panels(2))
    assert (puzzle.answer, puzzle.family, puzzle.layout) == (2, "raven", "distribute_four")
    assert puzzle.rules == (
        "number/position constant",
        "type progression",
        "size arithmetic",
        "color distribute_three",
    )


def test_there_are_29_and_18_rules():
    assert (len(set(PGM_RULES)), len(set(RAVEN_RULES))) == (29, 18)


def test_labels_are_optional():
    puzzle = parse_npz(npz_bytes(image=panels()), "mine.npz")
    assert (puzzle.answer, puzzle.family, puzzle.rules, puzzle.split) == (None, None, (), None)


@pytest.mark.parametrize(
    "source, split",
    [
        ("my_old_test/PGM_neutral_train_1.npz", "train"),
        ("a_b_train_c.tar:PGM_attr.rel.pairs_test_4.npz", "test"),
        ("RAVEN_6_val.npz", "val"),
        ("RAVEN_8_test (1).npz", "test"),
        ("PGM_Validation-3.npz", "val"),
        ("a.zip:test/0.npz", "test"),
        ("contest/latest.npz", None),
        ("a_b_test/PGM_unknown_slides_0.npz", None),
    ],
)
def test_the_split_comes_from_the_name_or_a_folder(source, split):
    assert parse_npz(GOOD, source).split == split


def zipped(name, data):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, data)
    return file.getvalue()


def header(shape):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        file, {"descr": "|u1", "fortran_order": False, "shape": shape}
    )
    return file.getvalue()


BAD = {
    "empty": (b"", "damaged, truncated or not an npz"),
    "text": (b"hello", "damaged, truncated or not an npz"),
    "truncated": (GOOD[: len(GOOD) // 2], "damaged, truncated"),
    "short array": (zipped("image.npy", header((16, 160, 160)) + b"abc"), "damaged, truncated"),
    "wrong keys": (npz_bytes(pixels=panels()), r"no 'image' key, only \['pixels'\]"),
    "analogy": (npz_bytes(image=panels()[:9]), r"shape \(9, 160, 160\)"),
    "pickled": (npz_bytes(image=np.array([{}])), "'image' is a pickled array"),
    "pickled label": (pgm_bytes(target=np.array(1, object)), "'target' is a pickled array"),
    "target": (pgm_bytes(target=np.int64(8)), "'target' is 8"),
    "targets": (pgm_bytes(target=np.arange(2)), r"'target' is of shape \(2,\)"),
    "text target": (pgm_bytes(target=np.array("3")), "'target' is '3'"),
    "huge header": (zipped("image.npy", header((10**6, 10**6))), "over the limit of 64 MB"),
    "inflates": (zipped("image.npy", bytes(65 * 2**20)), "over the limit of 64 MB"),
}


@pytest.mark.parametrize("data, message", BAD.values(), ids=BAD)
def test_a_bad_file_is_named_with_its_cause(data, message):
    with pytest.raises(UserError, match=f"^bad.npz: .*{message}"):
        parse_npz(data, "bad.npz")


@settings(max_examples=200)
@given(st.integers(0, len(GOOD) - 1), st.integers(1, 255))
def test_a_changed_byte_never_changes_the_pictures_silently(position, flip):
    damaged = bytearray(GOOD)
    damaged[position] ^= flip
    try:
        puzzle = parse_npz(bytes(damaged), "x")
    except UserError:
        return
    np.testing.assert_array_equal(all_panels(puzzle), panels(3))
    assert puzzle.answer in (3, None)


def test_threads_that_take_turns_during_garbage_collections_read_every_file():
    def parse(depth):
        return parse(depth - 1) if depth else parse_npz(GOOD, "x.npz").answer

    def switch_threads(phase, info):
        time.sleep(0)

    thresholds = gc.get_threshold()
    gc.callbacks.append(switch_threads)
    gc.set_threshold(5)
    try:
        with ThreadPoolExecutor(4) as pool:
            answers = list(pool.map(parse, [0, 1, 2] * 30))
    finally:
        gc.set_threshold(*thresholds)
        gc.callbacks.remove(switch_threads)
    assert answers == [3] * 90
