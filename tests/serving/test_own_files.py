"""Puzzles of any kind: as npz files, Parquet rows and pictures, loose or in archives."""

import shutil
import sys
import tarfile

import numpy as np
import pytest

from serving import UserError
from serving.formats import Puzzle, read_puzzles
from serving.formats.npz import parse_npz
from serving.plot import save_plot
from tests.helpers import npz_bytes, panels, raven_bytes, write_files
from tests.serving.own_puzzles import own_arrays, own_bytes, parquet_bytes, png

OWN = own_arrays(0)


def read_all(path):
    errors, notes = [], []
    puzzles = list(read_puzzles(path, on_error=errors.append, on_note=notes.append))
    return puzzles, [*map(str, errors), *notes]


@pytest.mark.parametrize("context, candidates", [(3, 2), (5, 64), (8, 6)])
@pytest.mark.parametrize("colour", [False, True])
def test_an_npz_file_holds_any_matrix(context, candidates, colour):
    arrays = own_arrays(1, context, candidates, (9, 14), colour, category=b" two  words")
    puzzle = parse_npz(npz_bytes(**arrays), "x.npz")
    stored = np.concatenate([arrays["context"], arrays["candidates"]])
    np.testing.assert_array_equal(puzzle.panels, stored)
    greys = stored @ [0.299, 0.587, 0.114] if colour else stored
    np.testing.assert_allclose(puzzle.context, greys[:context], atol=0.51)
    assert (puzzle.answer, puzzle.category, len(puzzle.candidates)) == (1, "two words", candidates)


@pytest.mark.parametrize(
    "resave",
    [
        lambda x: x / 255,
        lambda x: np.asfortranarray(x, np.int64)[..., None],
        lambda x: np.stack([x, x, x], -1),
        lambda x: np.stack([0 * x, 0 * x, 0 * x, 255 - x], -1),
    ],
)
def test_grey_panels_are_the_same_however_they_are_saved(resave):
    puzzle = parse_npz(npz_bytes(**OWN | {"candidates": resave(OWN["candidates"])}), "x")
    np.testing.assert_array_equal(puzzle.candidates, OWN["candidates"])
    assert puzzle.colours is None


@pytest.mark.parametrize(
    "change, cause",
    [
        ({"context": OWN["candidates"][:4]}, "has a context of 4 panels"),
        ({"candidates": OWN["candidates"][:, :20]}, "ragged panels, of 24 x 24 and of 24 x 20"),
        ({"context": np.array([np.ones((9, 9)), np.ones((8, 8))], object)}, "ragged panels"),
        ({"target": 5}, "'target' is 5; expected one whole number from 0 to 4"),
        ({"target": -1}, "'target' is -1"),
        ({"candidates": OWN["candidates"][:1]}, "candidates is 1; give 2 to 64"),
        ({"candidates": OWN["candidates"].repeat(13, 0)}, "candidates is 65"),
        ({"context": np.ones((3, 3, 24, 24))}, r"'context' has shape \(3, 3, 24, 24\)"),
        ({"context": OWN["context"] * np.nan}, "'context' .float64. runs from nan"),
        ({"candidates": None}, "the keys 'context' and 'candidates'"),
    ],
)
def test_a_bad_puzzle_gets_one_line_with_the_file_and_the_cause(change, cause):
    with pytest.raises(UserError, match=f"^bad.npz: [^\n]*{cause}[^\n]*$"):
        parse_npz(npz_bytes(**OWN | change), "bad.npz")


def loose(folder, names, index=0):
    """Generated panels, which are read back exactly, under these names."""
    return {f"{folder}/{name}.png": png(x) for name, x in zip(names, panels(index), strict=False)}


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    """A sheet, two folders of panels and a problem of the course, with answers 7, 1, 2 and 3."""
    words = [*(f"context{i}" for i in range(3)), *(f"candidate{i}" for i in range(4))]
    halves = [*(f"context/{i}" for i in range(5)), *(f"candidates/{i}" for i in range(3))]
    files = loose("train/é", words, 1) | loose("test/p.2", halves, 2)
    files |= loose("Problem 1", [*"ABC123456", "Problem 1"], 3)
    files["Problem 1/ProblemAnswer.txt"] = b"4\r\n"
    files["answers.tsv"] = "sheet.png\tH\né\tB\tgrows\ntest/p.2\tC\n".encode()
    folder = write_files(tmp_path_factory.mktemp("own") / "data", files)
    save_plot(folder / "sheet.png", [(Puzzle(panels()[:8], panels()[8:]), None)])
    return folder


def scattered_tar(folder, archive):
    """No folder's files are together, and the key comes last."""
    files = sorted(folder.rglob("*.*"), key=lambda x: (x.name == "answers.tsv", x.name[::-1]))
    with tarfile.open(archive, "w:gz") as tar:
        for file in filter(lambda file: file.is_file(), files):
            tar.add(file, f"./set/{file.relative_to(folder)}")
    return archive


@pytest.mark.parametrize("kind", ["folder", "zip", "tar"])
def test_pictures_with_keys_are_a_labelled_set(pictures, tmp_path, kind):
    path = pictures
    if kind == "zip":
        path = shutil.make_archive(tmp_path / "a", "zip", pictures)
    elif kind == "tar":
        path = scattered_tar(pictures, tmp_path / "a:b.tgz")
    puzzles, remarks = read_all(path)
    by_answer = {puzzle.answer: puzzle for puzzle in puzzles}
    assert not remarks and len(puzzles) == 4
    for answer, index, context, candidates in [
        (7, 0, 8, 8),
        (1, 1, 3, 4),
        (2, 2, 5, 3),
        (3, 3, 3, 6),
    ]:
        assert len(by_answer[answer].context) == context
        expected = panels(index)[: context + candidates]
        np.testing.assert_array_equal(by_answer[answer].panels, expected)
    one = by_answer[1]
    assert (one.category, one.split, by_answer[2].split) == ("grows", "train", "test")
    (again,) = read_puzzles(one.source)
    np.testing.assert_array_equal(again.panels, one.panels)


def test_nothing_in_a_folder_is_passed_over_in_silence(pictures, tmp_path):
    folder = shutil.copytree(pictures, tmp_path / "data")
    heic, pdf = b"\0\0\0\x18ftypheic", b"%PDF-1.4"
    odd = {"train/é/candidate4.heic": heic, "scan.pdf": pdf, "notes.docx": b"x", ".DS_Store": b""}
    odd |= {"phone/a.heic": heic, "phone/IMG_2.heic": heic}
    write_files(folder, odd | {"answers.tsv": "é\tB\np.2\tD\ngone\tA".encode()})
    puzzles, remarks = read_all(folder)
    assert [puzzle.answer for puzzle in puzzles] == [None, 3]
    expected = ["scan.pdf: is a PDF", "IMG_2.heic: is a HEIC", "a.heic: is a HEIC"]
    expected += ["too few for the answer D in line 2", "candidate4.heic: is a HEIC"]
    expected += ["line 3 names gone", "left out notes.docx"]
    assert [x for x, line in zip(expected, remarks, strict=True) if x not in line] == []


def test_a_plot_among_npz_files_is_mentioned_and_is_no_error(tmp_path):
    files = {"0.npz": own_bytes(0), "0.xml": b"", "LICENSE": b"", "plot.png": png(panels()[0])}
    puzzles, (note,) = read_all(write_files(tmp_path, files))
    assert len(puzzles) == 1 and note.startswith(f"warning: {tmp_path}: left out plot.png,")


@pytest.mark.parametrize("kind", [None, "zip", "gztar"])
def test_parquet_rows_are_the_puzzles_that_npz_files_hold(tmp_path, kind):
    twins = [parse_npz(raven_bytes(index), "x") for index in range(3)]
    rows = [{"context": x.context, "candidates": x.candidates, **x.labels} for x in twins]
    name = "center_single/validation-00000-of-00001.parquet"
    files = {name: parquet_bytes(rows, row_group_size=2), "a/cut.parquet": b"PAR1"}
    path = write_files(tmp_path / "data", files)
    path = shutil.make_archive(tmp_path / "packed", kind, path) if kind else path
    puzzles, (error,) = read_all(path)
    assert "cut.parquet: damaged, truncated or not a Parquet file" in error
    for puzzle, twin in zip(puzzles, twins, strict=True):
        np.testing.assert_array_equal(puzzle.panels, twin.panels)
        assert (puzzle.answer, puzzle.rules, puzzle.split) == (twin.answer, twin.rules, "val")
    assert [x.answer for x in read_puzzles(puzzles[1].source)] == [1]


def test_parquet_faults_name_the_row_or_the_remedy(tmp_path, monkeypatch):
    rows = [own_arrays(1, colour=True), own_arrays(1, context=4), OWN | {"target": 9}]
    file = write_files(tmp_path, {"a.parquet": parquet_bytes(rows)}) / "a.parquet"
    (puzzle,), (context, target) = read_all(file)
    np.testing.assert_array_equal(puzzle.colours[:3], rows[0]["context"])
    assert "a.parquet:1: has a context of 4" in context and "a.parquet:2: 'target' is 9" in target
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert "pip install pyarrow" in read_all(file)[1][0]


def test_a_member_is_found_by_the_source_that_was_printed(tmp_path):
    files = {f"a/{index}.npz": own_bytes(index) for index in (1, 12)}
    archive = shutil.make_archive(tmp_path / "x", "gztar", write_files(tmp_path / "in", files))
    for puzzle in read_puzzles(archive):
        assert [x.answer for x in read_puzzles(puzzle.source)] == [puzzle.answer]
    assert len(list(read_puzzles(f"{archive}:a"))) == 2
    assert "holds no puzzle named a/2.npz" in read_all(f"{archive}:a/2.npz")[1][0]


def test_outside_files_of_every_kind(reference):
    for name in ("a-i-raven", "mesh"):
        puzzles = list(read_puzzles(reference / f"{name}.tar.gz"))
        assert len(puzzles) == 70 and all(x.rules and not x.ignored for x in puzzles)
    rows = read_puzzles(reference / "awkward/test-00000-of-00001.parquet")
    assert [puzzle.answer for puzzle in rows] == [5, 7, 4]
    (problem,) = read_puzzles(
        f"{reference}/course-matrices.tar.gz:course-matrices/Basic Problem B-03"
    )
    assert (problem.matrix_shape, len(problem.candidates), problem.answer) == ((2, 2), 6, 0)
