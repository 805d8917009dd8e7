"""Prepared data of any kind."""

import os
import shutil
import sqlite3

import numpy as np
import pytest

from serving.formats import read_puzzles
from serving.formats.fitting import fit_panels
from tests.fixtures.prepared import OWN_PUZZLES, own_files
from tests.helpers import FIXTURES, panels, raven_bytes, write_files
from tests.serving.own_puzzles import own_arrays, own_bytes, parquet_bytes, png
from tests.serving.sheets import boxed, encoded
from training.data.shards import ShardedPuzzles, path_feed, prepare, preparing


def prepared(tmp_path, files, **options):
    prepare(path_feed(write_files(tmp_path / "in", files)), tmp_path / "out")
    return ShardedPuzzles(tmp_path / "out", **options)


@pytest.mark.parametrize(
    "stored", [None, "prepared-v2", "prepared-v3"], ids=["fresh", "version 2", "version 3"]
)
@pytest.mark.parametrize("colour", [False, True])
def test_mixed_puzzles_are_padded_to_one_shape(tmp_path, stored, colour):
    options = {"workers": 2, "side": 16, "colour": colour}
    if stored:
        source = ShardedPuzzles(FIXTURES / stored, **options)
    else:
        source = prepared(tmp_path, own_files(), **options)
    assert (source.description["context_panels"], source.manifest["colour"]) == ([3, 5, 8], True)
    assert source.description.get("colour", False) == colour
    assert source.categories == ("grows | turns",)
    for split, arrays in [*OWN_PUZZLES.items()] * 2:  # the second time, from memory
        batch = source.take(split, [0])
        count, choices = len(arrays["context"]), len(arrays["candidates"])
        fitted = fit_panels(np.concatenate([arrays["context"], arrays["candidates"]]), 16, colour)
        expected = np.full((8 + 6, *fitted.shape[1:]), 255)
        expected[:count], expected[8 : 8 + choices] = fitted[:count], fitted[count:]
        np.testing.assert_array_equal(batch.inputs["context"][0], expected[:8])
        np.testing.assert_array_equal(batch.inputs["candidates"][0], expected[8:])
        assert batch.inputs["context_count"].tolist() == [count]
        labels = {name: values.tolist() for name, values in batch.labels.items()}
        assert labels == {"answers": [arrays["target"]], "candidate_count": [choices]}
        assert batch.membership.tolist() == [[split == "train"]]


def test_puzzles_of_one_kind_need_no_counts_and_get_splits_and_their_own_categories(tmp_path):
    names = ["b", "a", None]
    files = {f"{i}.npz": own_bytes(i, category=names[i % 3]) for i in range(30)}
    source = prepared(tmp_path, files, side=24, colour=None)
    assert source.description["puzzles"] == {"train": 24, "val": 3, "test": 3}
    assert ["No file is named" in line for line in source.manifest["warnings"]] == [True, True]
    assert source.categories == ("a", "b", "unlabelled") and "colour" not in source.description
    wanted = [0, 1, 2] * 60
    batch = source.draw(wanted, np.random.default_rng(0))
    assert set(batch.inputs) == {"context", "candidates"} and set(batch.labels) == {"answers"}
    np.testing.assert_array_equal(batch.membership, np.eye(3)[wanted])
    category_of = {own_arrays(i)["context"].tobytes(): [1, 0, 2][i % 3] for i in range(30)}
    drawn = [context.tobytes() for context in batch.inputs["context"]]
    assert [category_of[x] for x in drawn] == wanted
    assert set(drawn) == {x.tobytes() for x in source.take("train", range(24)).inputs["context"]}
    assert sorted(x.category or "" for x in read_puzzles(tmp_path / "out")) == sorted(
        ["a", "b", ""] * 10
    )


def test_ravens_files_keep_the_fingerprint_that_version_1_gave_them(tmp_path):
    files = {}
    for puzzle in read_puzzles(FIXTURES / "prepared-v1"):
        image = np.concatenate([puzzle.context, puzzle.candidates])
        files[puzzle.source.rpartition(":")[2]] = raven_bytes(puzzle.answer, image=image)
    old = ShardedPuzzles(FIXTURES / "prepared-v1").description
    assert prepared(tmp_path, files).description == {**old, "name": "in"}
    assert set(old) == {"name", "puzzles", "fingerprint"}


def test_what_version_1_left_unfinished_is_finished(tmp_path):
    out = shutil.copytree(FIXTURES / "prepared-v1", tmp_path / "out")
    (out / "prepared.json").unlink()
    feed = path_feed(write_files(tmp_path / "in", {"new_train.npz": own_bytes(0)}))
    with sqlite3.connect(out / "index.sqlite") as db:
        db.execute("UPDATE facts SET value = ? WHERE name = 'origin'", (f"1 {feed.stamp} all",))
    manifest = prepare(feed, out)
    assert (manifest["puzzles"]["train"], manifest["context_panels"]) == (2, [3, 8])


def test_the_stamp_changes_with_every_file_that_puzzles_or_labels_come_from(tmp_path):
    files = {f"p/{i}.png": png(panel) for i, panel in enumerate(panels())}
    data = write_files(tmp_path, {**files, "answers.tsv": b"p\tA\n"})
    stamps = [path_feed(data).stamp]
    before = (data / "answers.tsv").stat()
    (data / "answers.tsv").write_text("p\tB\n")
    os.utime(data / "answers.tsv", ns=(before.st_atime_ns, before.st_mtime_ns))
    stamps.append(path_feed(data).stamp)
    for change in (
        {"p/3.png": png(panels(1)[0][:150, :150])},
        {"p/ProblemAnswer.txt": b"1"},
        {"p/ProblemAnswer.txt": b"2"},
        {"more.parquet": parquet_bytes([own_arrays(0)])},
    ):
        stamps.append(path_feed(write_files(data, change)).stamp)
    assert len(set(stamps)) == len(stamps)
    assert path_feed(write_files(data, {"notes.txt": b"x"})).stamp == stamps[-1]


def test_a_doubt_in_reading_pictures_is_not_kept_from_the_user(tmp_path):
    sheet = encoded(boxed(panels()).crop((0, 0, 780, 790)))
    source = prepared(tmp_path, {"a.png": sheet, "answers.tsv": b"a\tB"})
    (warning,) = source.manifest["warnings"]
    assert "may have been misread: 1, such as a.png (found 4 candidates" in warning


def test_parquet_rows_keep_their_split_and_an_odd_key_is_only_mentioned(tmp_path, monkeypatch):
    monkeypatch.setattr(preparing, "_SHARD_SIZE", 2)
    rows = [own_arrays(i, meta_matrix=np.ones((2, 2))) for i in range(5)]
    parts = {"train": rows[:3], "validation": rows[3:4], "test": rows[4:]}
    files = {f"{name}-00000-of-00001.parquet": parquet_bytes(x) for name, x in parts.items()}
    source = prepared(tmp_path, files)
    assert source.description["puzzles"] == {"train": 3, "val": 1, "test": 1}
    assert source.manifest["warnings"] == [
        "files whose 'meta_matrix' was not understood, and is not used: 5"
    ]
    assert [x.answer for x in read_puzzles(tmp_path / "out") if x.split == "test"] == [4]
