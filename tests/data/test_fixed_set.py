"""`--set train_size`: the set, and its cache."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

from serving import UserError
from tests.helpers import environment
from training.data import fixed_set
from training.data.fixed_set import FixedSet
from training.data.opening import open_source

FIXTURE = Path(__file__).parents[1] / "fixtures" / "training-sets-v1"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("KERAS_RELATIONAL_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def made_directly(source, size):
    first = [("train", i, name) for i, name in enumerate(source.categories)]
    return source.summarise(first + [("train", i) for i in range(len(first), size)])


@pytest.mark.parametrize("family", ["pgm", "raven"])
def test_the_smallest_set_leaves_no_category_empty(family):
    source = open_source(family)
    assert FixedSet(source, len(source.categories)).arrays()["membership"].any(axis=0).all()


def test_workers_and_parts_change_nothing(monkeypatch, capsys):
    monkeypatch.setattr(fixed_set, "PART", 40)
    monkeypatch.setattr(fixed_set, "_CHUNK", 7)
    source, before = open_source("raven"), psutil.Process().children()
    for announced in (1, 0):
        np.testing.assert_equal(FixedSet(source, 90).arrays(), made_directly(source, 90))
        assert capsys.readouterr().err.count("Making 90 training puzzles") == announced
    assert set(psutil.Process().children()) <= set(before)


def test_the_cache_is_keyed_by_what_makes_the_puzzles(monkeypatch):
    def folder(family="pgm", **settings):
        return FixedSet(open_source(family, **settings), 30).folder

    folders = [folder(), folder(seed=1), folder(regime="extrapolation"), folder(readings="all")]
    folders += [folder(distraction=0.1), folder("raven"), folder("raven", variant="raven")]
    assert folder(by_slot=True, balanced=True, workers=2) == folders[0]
    monkeypatch.setattr("training.data.families.pgm.GeneratedPgm.version", 2)
    assert len({*folders, folder()}) == len(folders) + 1


@pytest.mark.parametrize("family", ["pgm", "raven"])
def test_a_cache_of_format_1_is_read_and_holds_todays_puzzles(family, cache, capsys):
    shutil.copytree(FIXTURE, cache / "training-sets")
    source = open_source(family)
    np.testing.assert_equal(FixedSet(source, 30).arrays(), made_directly(source, 30))
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:3000] + bytes([data[3000] ^ 1]) + data[3001:],
        lambda data: next(FIXTURE.glob("pgm-*/*.npz")).read_bytes(),
    ],
    ids=["empty", "cut", "one bit", "another family's"],
)
def test_a_damaged_part_is_made_again(damage, capsys):
    source = open_source("raven")
    expected = FixedSet(source, 30).arrays()
    (path,) = FixedSet(source, 30).folder.glob("*.npz")
    path.write_bytes(damage(path.read_bytes()))
    for warnings in (1, 0):
        np.testing.assert_equal(FixedSet(source, 30).arrays(), expected)
        assert capsys.readouterr().err.count(f"{path}: is damaged") == warnings


def test_a_cache_that_cannot_be_written_costs_one_warning(cache, monkeypatch, capsys):
    monkeypatch.setattr(fixed_set, "PART", 10)
    cache.write_text("a file, where a folder should be")
    source = open_source("raven")
    np.testing.assert_equal(FixedSet(source, 30).arrays(), made_directly(source, 30))
    assert capsys.readouterr().err.count("warning") == 1


def test_a_set_larger_than_the_memory_is_refused():
    with pytest.raises(UserError, match=r"train_size=10000000000000: needs .* GB"):
        FixedSet(open_source("pgm"), 10**13).arrays()


MAKE = """
import sys
from training.data import fixed_set
from training.data.opening import open_source

def write(self, path, part, write=fixed_set.FixedSet._write):
    write(self, path, part)
    print(path.name.split("-")[0], flush=True)

fixed_set.PART, fixed_set.FixedSet._write = 100, write
fixed_set.FixedSet(open_source("raven"), int(sys.argv[1])).arrays()
"""


def start(size):
    pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([sys.executable, "-c", MAKE, str(size)], env=environment(), **pipes)


def test_two_processes_make_each_part_once(monkeypatch, capsys):
    processes = [start(600), start(600)]
    written = [int(line) for process in processes for line in process.communicate()[0].split()]
    assert sorted(written) == list(range(0, 600, 100))
    monkeypatch.setattr(fixed_set, "PART", 100)
    source = open_source("raven")
    np.testing.assert_equal(FixedSet(source, 600).arrays(), made_directly(source, 600))
    assert capsys.readouterr().err == ""


def test_sigterm_ends_the_making_and_keeps_the_whole_parts(monkeypatch, capsys):
    process = start(1_000_000)
    assert process.stdout.readline() == b"0\n"
    process.terminate()
    # The workers share its standard error, which therefore closes only once they are gone too.
    assert b"Traceback" not in process.communicate(timeout=120)[1]
    assert process.returncode == -signal.SIGTERM
    monkeypatch.setattr(fixed_set, "PART", 100)
    FixedSet(open_source("raven"), 100).arrays()
    assert capsys.readouterr().err == ""
