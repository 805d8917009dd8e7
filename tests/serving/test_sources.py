import os
import shutil
import tarfile
import zipfile
from collections import Counter

import numpy as np
import pytest

from serving import UserError
from serving.formats import read_puzzles
from serving.formats.rules import PGM_RULES, RAVEN_LAYOUTS, RAVEN_RULES
from tests.helpers import panels, pgm_bytes, write_files

FORMATS = ["zip", "tar", "gztar", "bztar", "xztar"]


@pytest.fixture
def folder(tmp_path):
    files = {f"neutral/PGM_neutral_test_{index}.npz": pgm_bytes(index) for index in (10, 1, 3)}
    clutter = {"neutral/._PGM_neutral_test_1.npz": b"x", "__MACOSX/a.npz": b"x", "notes.xml": b"x"}
    return write_files(tmp_path / "data", files | clutter)


def pack(folder, kind):
    return folder.parent / shutil.make_archive(folder.parent / "packed", kind, folder)


def read_all(path):
    errors = []
    return list(read_puzzles(path, on_error=errors.append)), [str(error) for error in errors]


def test_a_folder_is_read_in_natural_order(folder):
    assert [puzzle.source.rsplit("_")[-1] for puzzle in read_puzzles(folder)] == [
        "1.npz",
        "3.npz",
        "10.npz",
    ]


@pytest.mark.parametrize("kind", FORMATS)
def test_an_archive_gives_the_same_puzzles_and_is_not_extracted(folder, kind):
    archive = pack(folder, kind)
    shutil.rmtree(folder)
    puzzles = {puzzle.answer: puzzle for puzzle in read_puzzles(archive)}
    assert sorted(puzzles) == [1, 2, 3]
    np.testing.assert_array_equal(puzzles[2].context, panels(10)[:8])
    assert puzzles[2].source.startswith(f"{archive}:") and puzzles[2].split == "test"
    assert list(archive.parent.iterdir()) == [archive]


@pytest.mark.parametrize("kind", [None, "zip", "gztar"])
def test_a_bad_file_is_reported_and_the_rest_are_read(folder, kind):
    write_files(folder, {"neutral/PGM_neutral_test_2.npz": b"broken"})
    path = pack(folder, kind) if kind else folder
    puzzles, errors = read_all(path)
    assert len(puzzles) == 3 and len(errors) == 1 and "PGM_neutral_test_2.npz: damaged" in errors[0]
    with pytest.raises(UserError, match="test_2"):
        list(read_puzzles(path))


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("kept", [0.01, 0.5, 0.9])
def test_a_truncated_archive_is_never_taken_for_whole(folder, kind, kept):
    archive = pack(folder, kind)
    data = archive.read_bytes()
    archive.write_bytes(data[: int(kept * len(data))])
    _, errors = read_all(archive)
    assert errors and all(str(archive) in error for error in errors)


def test_a_tar_cut_between_two_members_is_noticed(folder):
    archive = pack(folder, "tar")
    with tarfile.open(archive) as tar:
        cut = next(member.offset for member in tar if member.name.endswith("test_3.npz"))
    archive.write_bytes(archive.read_bytes()[:cut])
    puzzles, errors = read_all(archive)
    assert len(puzzles) == 2 and "no end marker" in errors[0]


def test_unselected_files_are_not_opened(folder):
    write_files(folder, {"PGM_neutral_train_2.npz": b"broken"})
    assert len(list(read_puzzles(folder, select=lambda source: "_train_" not in source))) == 3


def test_an_unreadable_subfolder_does_not_hide_the_others(folder, monkeypatch):
    (folder / "lost+found").mkdir()
    scandir = os.scandir

    def guarded(path):
        if str(path).endswith("found"):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", guarded)
    puzzles, errors = read_all(folder)
    assert len(puzzles) == 3 and "lost+found: Permission denied" in errors[0]


def test_a_folder_that_links_to_itself_is_read_once(folder):
    (folder / "again").symlink_to(folder)
    assert len(list(read_puzzles(folder))) == 3


@pytest.mark.parametrize(
    "name, message",
    [
        ("missing", "no such file or folder"),
        ("empty", "holds no .npz files"),
        ("a.txt", "not an .npz file"),
    ],
)
def test_a_path_without_puzzles_is_named(tmp_path, name, message):
    (tmp_path / "empty").mkdir()
    (tmp_path / "a.txt").write_text("text")
    with pytest.raises(UserError, match=f"{name}: {message}"):
        list(read_puzzles(tmp_path / name))


@pytest.mark.parametrize("name, count", [("i-raven", 700), ("raven", 70), ("raven-fair", 70)])
def test_official_raven_files(reference, name, count):
    layouts = Counter()
    for puzzle in read_puzzles(reference / f"{name}.tar.gz"):
        assert f"/{puzzle.layout}/" in puzzle.source and puzzle.split
        assert puzzle.rules and set(puzzle.rules) <= set(RAVEN_RULES)
        layouts[puzzle.layout] += 1
    assert layouts == dict.fromkeys(RAVEN_LAYOUTS.values(), count // 7)


def test_outside_pgm_files_are_not_scrambled(reference):
    """Every PGM panel has a dark dot in its bottom-left corner."""
    puzzles = list(read_puzzles(reference / "pgm-like.tar.gz"))
    assert len(puzzles) == 200
    for puzzle in puzzles:
        assert set(puzzle.rules) <= set(PGM_RULES) and (puzzle.context[:, 159, 0] <= 44).all()
    real = next(read_puzzles(reference / "pgm-published/PGM_neutral_train_1073149.npz"))
    assert (real.rules, real.answer) == (("shape position OR", "line type OR"), 0)


@pytest.mark.parametrize(
    "name, encoding", [("задача", "cp866"), ("größe", "cp850"), ("№1", "utf-8"), ("题目", "gbk")]
)
def test_a_zip_that_does_not_state_the_encoding_of_its_names(tmp_path, name, encoding):
    raw, path = name.encode(encoding), tmp_path / "a.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(f"set/{'#' * len(raw)}/puzzle.npz", pgm_bytes())
    path.write_bytes(path.read_bytes().replace(b"set/" + b"#" * len(raw), b"set/" + raw))
    assert [x.source for x in read_puzzles(path)] == [f"{path}:set/{name}/puzzle.npz"]
