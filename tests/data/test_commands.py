"""`python -m training.data generate`, `show` and `audit`."""

import json
import shutil
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy.stats import chi2, chisquare

import training
from serving.formats import Puzzle, read_npz, read_puzzles
from tests.helpers import assert_one_line, panels, pgm_bytes, write_files
from tests.in_process import run_module
from training.data import open_sprites, raven
from training.data.__main__ import main
from training.data.commands.audit import as_text, audit
from training.data.raven import parse_xml


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def data(*arguments):
    assert main([*map(str, arguments)]) == 0


def test_pgm_files_have_the_official_layout(tmp_path):
    data("generate", "pgm", "--regime", "attrs.pairs", "--count", 15, "--seed", 7)
    files = sorted((tmp_path / "puzzles/attrs.pairs").iterdir())
    names = {
        f"PGM_attrs.pairs_{s}_{i}.npz"
        for s, n in [("train", 12), ("val", 1), ("test", 2)]
        for i in range(n)
    }
    assert {file.name for file in files} == names
    inputs, answers = next(iter(training.data.load("pgm", "test", regime="attrs.pairs", seed=7)))
    with np.load(files[1]) as file:
        assert {key: (x.shape, x.dtype.kind) for key, x in file.items()} == {
            "image": ((160, 160, 16), "i"),
            "target": ((), "i"),
            "meta_target": ((12,), "i"),
            "relation_structure_encoded": ((4, 12), "i"),
            "relation_structure": ((len(read_npz(files[1]).rules), 3), "S"),
        }
        np.testing.assert_array_equal(
            file["image"].reshape(16, 160, 160)[8:], inputs["candidates"][1]
        )
        assert file["target"] == answers[1]
        strings = tuple(b" ".join(triple).decode() for triple in file["relation_structure"])
        assert strings == read_npz(files[1]).rules


def test_raven_files_have_the_official_layout(tmp_path):
    data("generate", "raven", "--variant", "raven", "--count", 140)
    splits = ["train"] * 6 + ["val"] * 2 + ["test"] * 2
    names = {f"RAVEN_{k}_{splits[k % 10]}.{x}" for k in range(20) for x in ("npz", "xml")}
    folders = list((tmp_path / "puzzles/RAVEN-10000").iterdir())
    assert len(folders) == 7
    for folder in folders:
        assert {file.name for file in folder.iterdir()} == names
        puzzle = read_npz(folder / "RAVEN_19_test.npz")
        scene = parse_xml((folder / "RAVEN_19_test.xml").read_bytes(), puzzle.answer)
        assert puzzle.layout == scene.layout.name == folder.name
        assert set(puzzle.rules) == scene.rule_names
        np.testing.assert_array_equal(puzzle.candidates, raven.draw(scene.layout, scene.panels[8:]))


def test_generate_finishes_its_own_work_and_overwrites_nothing_else(tmp_path):
    data("generate", "pgm", "--split", "val", "--count", 2)
    data("generate", "pgm", "--split", "val", "--count", 4)
    before = {file: file.read_bytes() for file in tmp_path.rglob("*.*")}
    done = run_module("training.data", "generate", "pgm", "--seed", 1)
    assert_one_line(done, "PGM_neutral_val_0.npz: holds something else")
    assert len(before) == 4 and before == {
        file: file.read_bytes() for file in tmp_path.rglob("*.*")
    }


def test_generate_takes_the_generators_settings():
    data("generate", "pgm", "--count", 9, "--set", "triples=Shape-Size-and, line colour XOR")
    rules = {rule for puzzle in read_puzzles("puzzles") for rule in puzzle.rules}
    assert rules == {"shape size AND", "line color XOR"}


def test_generated_dsprites_has_the_official_keys():
    data("generate", "dsprites", "--count", 50)
    with np.load("puzzles/dsprites_subset.npz") as file:
        assert file["latents_values"].shape == file["latents_classes"].shape == (50, 6)
        rows = file["original_dataset_indices"]
        np.testing.assert_array_equal(file["imgs"], open_sprites().images(rows), strict=True)


def test_show_writes_a_sheet_or_the_panels(tmp_path):
    write_files(
        tmp_path,
        {f"in/PGM_x_{s}_{i}.npz": pgm_bytes(i) for i, s in enumerate(["val", "test", "test"])},
    )
    data("show", "in", "--split", "test", "--index", 1, "--panels", "panels")
    assert not (tmp_path / "puzzle.png").exists()
    np.testing.assert_array_equal([Image.open(f"panels/{i}.png") for i in range(16)], panels(2))
    data("show", "pgm", "--index", 5)
    (sheet,) = read_puzzles("puzzle.png")
    np.testing.assert_array_equal([*sheet.context, *sheet.candidates], panels(5))


@pytest.mark.parametrize(
    "arguments, words",
    [
        ("generate raven --regime attr.rels", ["RAVEN has no attr.rels", "attributeless-size"]),
        ("generate pgm --set triples=size", ["shape size XOR"]),
        ("generate pgm --set learning_rate=1", ["unknown key", "most_rules"]),
        ("generate pgm --set distraction=1 --set distractor_mean=1", ["only one"]),
        ("generate dsprites --count 800000", ["737280"]),
        ("show one.npz --index 1", ["holds 1 puzzles"]),
        ("show one.npz --seed 1", ["--seed does not apply"]),
        ("show pgm --out a.gif", ["unknown picture format"]),
        ("audit nowhere", ["no such file"]),
        ("prepare nowhere", ["no such file"]),
        ("prepare one.npz --out one.npz", ["is one of the inputs"]),
    ],
)
def test_a_mistake_gets_one_line(tmp_path, arguments, words):
    write_files(tmp_path, {"one.npz": pgm_bytes()})
    assert_one_line(run_module("training.data", *arguments.split()), *words)
    assert [file.name for file in tmp_path.iterdir()] == ["one.npz"]


def report_of(capsys, *arguments):
    data("audit", *arguments, "--json")
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize("family", ["pgm", "raven"])
def test_the_default_generators_are_clear(capsys, family):
    report = report_of(capsys, family, "--count", 700)
    assert report["count"] == 700 and report["flags"] == {}
    assert max(guess["interval"][1] for guess in report["blind_guess"].values()) < 0.2


def test_our_original_raven_leaks_as_the_real_one_does(capsys):
    report = report_of(capsys, "raven", "--variant", "raven", "--count", 350)
    assert report["blind_guess"]["most_typical"]["accuracy"] == pytest.approx(0.8, abs=0.07)
    assert list(report["flags"]) == ["blind_guess"] and set(report["by_layout"].values()) == {50}


def test_audit_counts_and_finds_duplicates(tmp_path):
    names = {"train_0": 0, "train_1": 1, "train_2": 1, "test_0": 0, "val_0": 3}
    write_files(
        tmp_path / "in", {f"PGM_neutral_{name}.npz": pgm_bytes(i) for name, i in names.items()}
    )
    write_files(tmp_path / "in", {"bad.npz": b""})
    done = run_module("training.data", "audit", shutil.make_archive("in", "zip", "in"), "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["failed"], report["by_rule"]) == (
        2,
        1,
        {"shape position OR": 5},
    )
    assert report["by_split"] == {"train": 3, "val": 1, "test": 1}
    assert report["answers"] == [2, 2, 0, 1, 0, 0, 0, 0]
    duplicates = report["duplicates"]
    assert (duplicates["across_splits"], duplicates["within_splits"]) == (1, 1)
    assert {x.split("neutral_")[1] for x in duplicates["examples"][0]} == {
        "train_0.npz",
        "test_0.npz",
    }
    text = run_module("training.data", "audit", "in").stdout
    assert "FLAGGED: puzzles that are in more than one split: 1" in text


def test_uneven_answers_are_flagged_and_ties_share_the_credit():
    blank = Puzzle(*np.zeros((2, 8, 160, 160), np.uint8))
    answers = [0] * 20 + [*range(8)] * 5
    report = audit(replace(blank, answer=answer) for answer in answers)
    assert report["answer_balance_p"] == pytest.approx(
        chisquare([*Counter(answers).values()]).pvalue
    )
    assert list(report["flags"]) == ["answers"]
    assert report["blind_guess"]["most_typical"]["accuracy"] == 1 / 8


def test_the_audit_takes_chance_and_evenness_from_each_puzzles_own_candidates():
    def blank(context, candidates, answer):
        panels = np.zeros((context + candidates, 9, 12), np.uint8)
        return Puzzle(panels[:context], panels[context:], answer=answer, category="plain")

    pairs = [blank(3, 2, answer) for answer in [0] * 7 + [1] * 3]
    triples = [blank(5, 3, answer) for answer in [0] * 2 + [1] * 2 + [2] * 8]
    report = audit([*pairs, *triples])
    assert report["answers"] == [9, 5, 8] and report["by_category"] == {"plain": 22}
    assert report["chance"] == pytest.approx((10 / 2 + 12 / 3) / 22)
    statistic = (2**2 + 2**2) / 5 + (2**2 + 2**2 + 4**2) / 4
    assert report["answer_balance_p"] == pytest.approx(chi2.sf(statistic, df=1 + 2))
    assert report["flags"] == {} and "chance is 40.9%" in as_text(report)


def test_show_and_audit_take_a_small_matrix_in_colour(tmp_path, capsys):
    drawn = np.random.default_rng(0).integers(256, size=(8, 30, 40, 3), dtype=np.uint8)
    np.savez("own.npz", context=drawn[:3], candidates=drawn[3:], target=4)
    assert report_of(capsys, "own.npz")["answers"] == [0, 0, 0, 0, 1]
    data("show", "own.npz", "--panels", "panels", "--out", "sheet.png")
    np.testing.assert_array_equal([Image.open(f"panels/{i}.png") for i in range(8)], drawn)
    assert Image.open("sheet.png").width > 100
