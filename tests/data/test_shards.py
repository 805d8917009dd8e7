import errno
import io
import json
import os
import shutil
import signal
import tarfile
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import pytest

from serving import UserError
from serving.formats import read_puzzles
from tests.helpers import pgm_bytes, python, succeed, write_files
from tests.in_process import run_module
from training.common.writing import locked
from training.data import opening
from training.data.opening import open_source
from training.data.shards import ShardedPuzzles, feeds, path_feed, prepare, preparing


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("raven")
    succeed("-m", "training.data", "generate", "raven", "--count", 70, "--out", out)
    return out


@pytest.fixture(scope="module")
def archive(folder):
    return Path(shutil.make_archive(f"{folder}-packed", "gztar", folder))


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    monkeypatch.setattr(preparing, "_SHARD_SIZE", 8)


@pytest.fixture(scope="module")
def whole(folder, archive, tmp_path_factory):
    """Both inputs, prepared once in small shards and without a stop."""
    out = tmp_path_factory.mktemp("whole")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(preparing, "_SHARD_SIZE", 8)
        prepare(path_feed(folder), out / "folder")
        prepare(path_feed(archive), out / "archive")
    return out


def content(source):
    batches = [source.take(split, range(source.size(split))) for split in ("train", "val", "test")]
    return [{**x.inputs, **x.labels, "membership": x.membership} for x in batches]


def test_shards_hold_every_puzzle_with_its_labels(archive, whole):
    shards = whole / "archive"
    source = ShardedPuzzles(shards, workers=2)
    stored = {
        (split, x["context"][i].tobytes(), x["candidates"][i].tobytes()): (
            x["answers"][i],
            x["rules"][i].tolist(),
            set(np.array(source.categories)[x["membership"][i]]),
        )
        for split, x in zip(("train", "val", "test"), content(source), strict=True)
        for i in range(len(x["answers"]))
    }
    for path in (archive, shards):
        assert stored == {
            (x.split, x.context.tobytes(), x.candidates.tobytes()): (
                x.answer,
                x.meta_target.tolist(),
                set(x.rules) & set(source.categories),
            )
            for x in read_puzzles(path)
        }
    assert len(stored) == 70 and len(list(shards.glob("shard-*.tar"))) == 9


def test_a_shard_is_a_plain_tar_of_npz_files_under_50_kb_each(tmp_path):
    files = {f"neutral/PGM_neutral_train_{i}.npz": pgm_bytes(i) for i in range(8)}
    prepare(path_feed(write_files(tmp_path / "in", files)), tmp_path / "out")
    with tarfile.open(tmp_path / "out/shard-00000.tar") as tar:
        assert set(tar.getnames()) == set(files)
        stored = np.load(io.BytesIO(tar.extractfile(tar.getnames()[0]).read()))
    assert stored["image"].shape == (16, 160, 160) and stored["image"].dtype == np.uint8
    assert sum(file.stat().st_size for file in (tmp_path / "out").iterdir()) < 8 * 50_000


def test_draws_cover_a_category_evenly_and_only_its_training_puzzles(archive, whole):
    source = open_source("raven", whole / "archive")
    category = source.categories.index("type progression")
    drawn = source.draw([category] * 400, np.random.default_rng(0)).inputs["context"]
    wanted = [
        x for x in read_puzzles(archive) if x.split == "train" and "type progression" in x.rules
    ]
    assert {x.tobytes() for x in drawn} == {x.context.tobytes() for x in wanted}


@pytest.mark.parametrize("kind", ["folder", "archive"])
@pytest.mark.parametrize("stop", [3, 30, 69])
def test_a_stopped_run_goes_on_where_it_was(request, whole, tmp_path, kind, stop):
    feed, loaded = path_feed(request.getfixturevalue(kind)), []

    def entries(limit=None):
        for place, (key, entry) in enumerate(feed.entries()):
            if place == limit:
                raise KeyboardInterrupt
            yield key, entry._replace(load=lambda entry=entry: loaded.append(1) or entry.load())

    with pytest.raises(KeyboardInterrupt):
        prepare(replace(feed, entries=lambda: entries(stop)), tmp_path / "a")
    with pytest.raises(UserError, match="only partly prepared"):
        open_source("raven", tmp_path / "a")
    with pytest.raises(UserError, match="only partly prepared"):
        next(read_puzzles(tmp_path / "a"))
    done = 8 * len(list((tmp_path / "a").glob("shard-*")))
    loaded.clear()
    assert prepare(replace(feed, entries=entries), tmp_path / "a") == prepare(feed, whole / kind)
    assert len(loaded) == 70 - done and (stop < 69 or done >= 32)
    np.testing.assert_equal(*(content(ShardedPuzzles(x)) for x in (tmp_path / "a", whole / kind)))


def test_the_command_resumes_after_sigkill(folder, tmp_path):
    data = tmp_path / "data"
    data.mkdir()
    files = sorted(folder.rglob("*.npz"))
    for index in range(50):
        os.link(files[index % 70], data / f"RAVEN_{index}_train.npz")
    code = """
import os, signal, sys
from training.data.__main__ import main
from training.data.shards import preparing

def member_name(name, real=preparing._member_name, calls=iter(range(99))):
    if next(calls) == int(os.environ["KILL_AT"]):
        os.kill(os.getpid(), signal.SIGKILL)
    return real(name)

preparing._SHARD_SIZE, preparing._member_name = 10, member_name
sys.exit(main())
"""
    command, out = ["-c", code, "prepare", data, "--out", tmp_path / "out"], tmp_path / "out"
    assert python(*command, KILL_AT="35").returncode == -signal.SIGKILL
    assert not (out / "prepared.json").exists()
    first = (out / "shard-00000.tar").stat().st_mtime_ns
    succeed(*command, KILL_AT="-1")
    assert (out / "shard-00000.tar").stat().st_mtime_ns == first
    assert len({x.source.split(":")[-1] for x in read_puzzles(out)}) == 50
    assert sum(json.loads((out / "prepared.json").read_text())["puzzles"].values()) == 50


def test_damaged_members_are_skipped_and_listed(tmp_path):
    files = {f"PGM_neutral_train_{i}.npz": pgm_bytes(i) for i in range(4)}
    files |= {"cut\n.npz": pgm_bytes()[:999], "__MACOSX/a.npz": b"x", "._b.npz": b"x"}
    packed = shutil.make_archive(tmp_path / "in", "zip", write_files(tmp_path / "in", files))
    done = python("-m", "training.data", "prepare", packed, "--out", tmp_path / "out")
    assert (done.returncode, done.stdout) == (2, f"{tmp_path / 'out'}\n")
    (listed,) = (tmp_path / "out/skipped.txt").read_text().splitlines()
    assert "cut\\n.npz: damaged" in listed and listed in done.stderr
    assert open_source("pgm", tmp_path / "out").description["puzzles"]["train"] == 2


def test_a_truncated_archive_is_trained_on_only_once_prepared(archive, tmp_path):
    cut = tmp_path / "cut.tar.gz"
    cut.write_bytes(archive.read_bytes()[: archive.stat().st_size // 2])
    with pytest.raises(UserError, match=r"truncated.*training\.data prepare"):
        open_source("raven", cut)
    assert "truncated" in prepare(path_feed(cut), tmp_path / "out")["cut_short"]
    assert 10 < open_source("raven", tmp_path / "out").size("train") < 42


def test_a_large_input_is_prepared_once_and_again_when_it_changes(
    folder, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(feeds, "_LARGE_FILES", 10)
    monkeypatch.setenv("KERAS_RELATIONAL_CACHE", str(tmp_path / "cache"))
    data = shutil.copytree(folder, tmp_path / "data")
    assert open_source("raven", data).size("test") == 14 and "Preparing" in capsys.readouterr().err
    with monkeypatch.context() as patch:
        patch.setattr(preparing, "encode", None)
        assert open_source("raven", data).size("test") == 14
    next(data.rglob("*test.npz")).unlink()
    assert open_source("raven", data).size("test") == 13
    assert len(list((tmp_path / "cache").iterdir())) == 2


def test_shards_stay_in_the_users_cache_only_when_asked(archive, tmp_path, monkeypatch):
    monkeypatch.setattr(feeds, "_LARGE_BYTES", 10)
    monkeypatch.delenv("KERAS_RELATIONAL_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert open_source("raven", archive).size("test") == 14
    assert list(tmp_path.glob("*/*")) == []
    assert run_module("training.data", "prepare", archive).returncode == 0
    monkeypatch.setattr(preparing, "encode", None)
    assert open_source("raven", archive).size("test") == 14


def test_a_regime_that_leaves_nothing_out_is_not_prepared_again(tmp_path, monkeypatch):
    monkeypatch.setattr(feeds, "_LARGE_FILES", 1)
    monkeypatch.setenv("KERAS_RELATIONAL_CACHE", str(tmp_path / "cache"))
    data = write_files(
        tmp_path / "in", {f"PGM_neutral_train_{i}.npz": pgm_bytes(i) for i in (0, 1)}
    )
    for regime in ("neutral", None):
        open_source("pgm", data, regime)
    assert len(list((tmp_path / "cache").iterdir())) == 1
    write_files(data, {"PGM_attr.rels_train_0.npz": pgm_bytes(2)})
    open_source("pgm", data, "neutral")
    with pytest.raises(UserError, match="mixes the regimes"):
        open_source("pgm", data)


def test_a_passing_read_error_stops_the_work_and_is_not_kept(folder, tmp_path, monkeypatch):
    real, calls = Path.open, count()

    def failing(path, *arguments):
        if path.suffix == ".npz" and next(calls) == 50:
            raise OSError(errno.EIO, "Input/output error")
        return real(path, *arguments)

    monkeypatch.setattr(Path, "open", failing)
    feed = path_feed(folder)
    with pytest.raises(UserError, match="Input/output error"):
        prepare(feed, tmp_path)
    monkeypatch.undo()
    assert prepare(feed, tmp_path)["puzzles"] == {"train": 42, "val": 14, "test": 14}


def test_a_small_input_leaves_nothing_behind(archive, tmp_path, monkeypatch):
    monkeypatch.setattr(opening.tempfile, "tempdir", str(tmp_path))
    source = open_source("raven", archive)
    assert len(list(tmp_path.iterdir())) == 1
    del source
    assert list(tmp_path.iterdir()) == []


def test_a_folder_that_holds_anything_else_is_left_alone(folder, archive, tmp_path):
    with pytest.raises(UserError, match="holds no prepared data"):
        prepare(path_feed(archive), folder)
    with locked(tmp_path), pytest.raises(UserError, match="in use"):
        prepare(path_feed(archive), tmp_path)
    prepare(path_feed(archive), tmp_path)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(UserError, match="was prepared from other files"):
        prepare(path_feed(folder), tmp_path)
    assert before == {file: file.read_bytes() for file in tmp_path.iterdir()}


@pytest.mark.parametrize(
    "name, change, message",
    [
        ("shard-00003.tar", None, "is missing"),
        ("shard-00003.tar", lambda data: data[:5000], "damaged"),
        ("shard-00003.tar", lambda data: data[:3000] + b"1234" + data[3004:], "damaged"),
        ("index.sqlite", lambda data: data[:3000], "damaged"),
        ("prepared.json", lambda data: data[:30], "damaged"),
        ("prepared.json", lambda data: data.replace(b"categories", b"kinds"), "damaged"),
    ],
)
def test_a_damaged_prepared_folder_says_so(whole, tmp_path, name, change, message):
    shutil.copytree(whole / "archive", tmp_path, dirs_exist_ok=True)
    data = (tmp_path / name).read_bytes()
    (tmp_path / name).unlink()
    if change:
        (tmp_path / name).write_bytes(change(data))
    with pytest.raises(UserError, match=f"{name}: {message}"):
        content(open_source("raven", tmp_path))
