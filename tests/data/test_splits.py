"""A user's own split is kept, however it is spelled, and a model knows what it was trained on."""

import io
import json
import shutil
import sqlite3
import tarfile

import numpy as np
import pytest

from serving import UserError, model_folder, trained_on
from serving.__main__ import main
from serving.formats import read_puzzles
from serving.formats.answer_key import Names, parse_answer_key
from serving.formats.splits import split_of
from tests.helpers import FIXTURES, panels, pgm_bytes, write_files
from tests.serving.own_puzzles import own_bytes, png
from training.commands.puzzle_command import plan
from training.data.opening import open_source
from training.data.shards import ShardedPuzzles, path_feed, prepare


@pytest.mark.parametrize(
    "path, split",
    [
        ("test/toy-train-1", "test"),
        ("train/iq-test-1", "train"),
        ("Training/1.png", "train"),
        ("mine/VALIDATION/1.png", "val"),
        ("testing\\1.png", "test"),
        ("test/shapes/easy/p1", "test"),
        ("iq-test/1_Train Set/p1", "train"),
        ("held-out/p1", "test"),
        ("shapes_test/easy/p1", "test"),
        ("myTestPuzzles/p1", "test"),
        ("train_test_split/test-7.png", "test"),
        ("my_old_test/PGM_neutral_train_1.npz", "train"),
        ("validation-00000-of-00001.parquet:7", "val"),
        ("contest/latest/interval.png", None),
    ],
)
def test_the_split_of_a_path(path, split):
    assert split_of(path) == (split, None)


@pytest.mark.parametrize(
    "path, stated, cause",
    [
        ("training/test/p1", None, "the folder training says train, but the folder test says test"),
        ("train/RAVEN_8_test.npz", None, "but its name says test"),
        ("train/p1", "test", "but its label says test"),
        ("toy-train-test-1.png", None, "but the word test says test"),
        ("eval/p1", None, "could mean val or test"),
    ],
)
def test_a_path_that_says_two_things_has_no_split(path, stated, cause):
    split, doubt = split_of(path, stated=stated)
    assert split is None and cause in doubt


@pytest.mark.parametrize(
    "key",
    [
        "file,answer,split,category\na,A,Train,x\nb,B,testing,x",
        "Set;Name;Answer;Type\ntrain;a;A;x\ntest;b;B;x",
        "a\tA\ttrain\tx\nb\tB\ttest\tx",
        "a\tA\tx\ttrain\nb\tB\tx\ttest",
    ],
)
def test_a_key_gives_the_split(key):
    labels, _ = parse_answer_key(key.encode(), "key", Names([], "ab"))
    assert [x[:3] for x in labels.values()] == [(0, "x", "train"), (1, "x", "test")]


@pytest.mark.parametrize(
    "key, cause",
    [
        ("file,answer,set\na,A,train\nb,B,tset", "line 3 .*for 'tset'"),
        ("file,answer,is_test\na,A,0\nb,B,1", "give a column 'split'"),
    ],
)
def test_an_unclear_split_in_a_key_is_refused(key, cause):
    with pytest.raises(UserError, match=cause):
        parse_answer_key(key.encode(), "key", Names([], "ab"))


def answers(source):
    """Each puzzle's answer is its seed."""
    splits = ("train", "val", "test")
    return [sorted(source.take(x, range(source.size(x))).labels["answers"]) for x in splits]


def files(*names, seeds=range(9)):
    return {f"{x}.npz": own_bytes(i, candidates=9) for x, i in zip(names, seeds, strict=False)}


def test_training_keeps_the_folders_and_leaves_out_a_copy_of_a_test_puzzle(tmp_path):
    names = ("Training/iq-test-1", "Training/2", "validation/1", "testing/a/b/toy-train-1")
    write_files(tmp_path, files(*names, "Training/copy", seeds=(0, 1, 2, 3, 3)))
    assert answers(open_source("puzzles", tmp_path)) == [[0, 1], [2], [3]]


def test_copies_stay_together_when_the_splits_are_made(tmp_path):
    write_files(tmp_path, files(*"abcdefgh", seeds=[0, 1, 2, 3] * 2))
    assert [len(set(x)) for x in answers(open_source("puzzles", tmp_path))] == [2, 1, 1]


def test_a_keys_split_reaches_training_and_the_prepared_folder(tmp_path):
    names = [*(f"context{i}" for i in range(3)), *(f"candidate{i}" for i in range(3))]
    pictures = {
        f"{puzzle}/{name}.png": png(panel)
        for puzzle in range(3)
        for name, panel in zip(names, panels(puzzle), strict=False)
    }
    key = {"answers.csv": b"file,answer,split\n0,A,test\n1,B,train\n2,C,val"}
    prepare(path_feed(write_files(tmp_path / "in", pictures | key)), tmp_path / "out")
    assert answers(ShardedPuzzles(tmp_path / "out")) == [[1], [2], [0]]
    splits = {x.answer: x.split for x in read_puzzles(tmp_path / "out")}
    assert splits == {0: "test", 1: "train", 2: "val"}


@pytest.mark.parametrize(
    "odd, cause", [("unseen/1", "unseen/1.npz is in no split"), ("train/test/1", "says train, but")]
)
def test_an_unclear_split_stops_training_unless_a_new_one_is_asked_for(tmp_path, odd, cause):
    write_files(tmp_path, files("train/1", "train/2", odd))
    with pytest.raises(UserError, match=cause):
        open_source("puzzles", tmp_path)
    assert list(map(len, answers(open_source("puzzles", tmp_path, new_split=True)))) == [1, 1, 1]


def test_a_list_of_test_puzzles_is_not_passed_over(tmp_path):
    write_files(tmp_path, files("a/1", "a/2", "a/3") | {"test.txt": b"a/1"})
    with pytest.raises(UserError, match=r"test\.txt: a list of a split is not read"):
        open_source("puzzles", tmp_path)


@pytest.mark.parametrize("name", ["test.txt", "lists/Val_IDs.csv", "train_test_split.json"])
def test_a_list_at_the_end_of_an_archive_is_not_passed_over(tmp_path, name):
    members = {f"{i}.npz": pgm_bytes(i) for i in range(3)} | {name: b"1"}
    with tarfile.open(path := tmp_path / "all.tar", "w") as archive:
        for member in members:
            archive.add(write_files(tmp_path, members) / member, member)
    with pytest.raises(UserError, match="a list of a split is not read"):
        open_source("pgm", path)
    evaluate = ["evaluate", str(path), "--model", str(FIXTURES / "export-v1")]
    with pytest.raises(UserError, match="a list of a split is not read"):
        main(evaluate)
    assert main([*evaluate, "--split=all"]) == 0


def stating(seed, split):
    np.savez(file := io.BytesIO(), image=panels(seed), target=seed, split=split)
    return file.getvalue()


def test_an_npz_file_states_its_split(tmp_path, capsys):
    splits = ("Test", b"train", ["validation"], "test")
    write_files(tmp_path, {f"{i}.npz": stating(i, x) for i, x in enumerate(splits)})
    assert answers(open_source("puzzles", tmp_path)) == [[1], [2], [0, 3]]
    main(["evaluate", str(tmp_path), "--model", str(FIXTURES / "export-v1"), "--json"])
    assert json.loads(capsys.readouterr().out)["count"] == 2


@pytest.mark.parametrize(
    "split, cause",
    [("test", "its label says test"), (2, "its 'split' is '2'"), ({}, "a pickled array")],
)
def test_an_npz_file_with_an_unclear_split_stops_training(tmp_path, split, cause):
    write_files(tmp_path, {"train/1.npz": stating(0, split)})
    with pytest.raises(UserError, match=cause):
        open_source("puzzles", tmp_path)


def test_copies_with_their_candidates_in_another_order_stay_together(tmp_path):
    orders = [[*range(8), *np.roll(range(8, 16), x)] for x in range(3)]
    copies = {
        f"{seed}-{i}.npz": pgm_bytes(image=panels(seed)[order], target=np.int64(seed))
        for seed in range(5)
        for i, order in enumerate(orders)
    }
    found = answers(open_source("pgm", write_files(tmp_path, copies)))
    assert [(len(x), len(set(x))) for x in found] == [(9, 3), (3, 1), (3, 1)]


def test_fine_tuning_is_not_tested_on_what_its_start_has_learned(tmp_path):
    def planned(learned):
        start = shutil.copytree(FIXTURES / "export-v1", tmp_path / f"start{len(learned)}")
        np.save(start / trained_on.FILE, sorted(trained_on.digest(panels(x), 8) for x in learned))
        model_folder.write_card(start, model_folder.read_card(start))
        flags = ["--data", str(tmp_path / "data"), "--curriculum=uniform", "--init", str(start)]
        return plan("pgm", flags, tmp_path).make_task()

    splits = ("train", "val", "val", "test", "test", "test")
    write_files(tmp_path / "data", {f"{i}.npz": stating(i, x) for i, x in enumerate(splits)})
    task = planned([0, 1, 4])
    held_out = (task.held_out(x, range(task.held_out_size(x))) for x in ("val", "test"))
    assert [sorted(x.labels["answers"]) for x in held_out] == [[2], [3, 5]]
    with pytest.raises(UserError, match="was trained on all its val puzzles"):
        planned([1, 2])


def test_evaluate_stops_at_an_unclear_split(tmp_path):
    write_files(tmp_path, {"test/1.npz": pgm_bytes(), "train/test/1.npz": pgm_bytes(1)})
    with pytest.raises(UserError, match=r"says train, but .*--split all"):
        main(["evaluate", str(tmp_path), "--model", str(FIXTURES / "export-v1")])


def test_a_folder_named_test_holds_test_puzzles(tmp_path):
    write_files(tmp_path / "test", files("1", "2", "toy-train-1"))
    assert open_source("puzzles", tmp_path / "test").size("test") == 3


def test_a_split_that_version_2_overlooked_is_kept(tmp_path):
    out = shutil.copytree(FIXTURES / "prepared-v2", tmp_path / "out")
    with sqlite3.connect(out / "index.sqlite") as db:
        db.executescript("UPDATE puzzles SET split = NULL; UPDATE pools SET puzzle = 1")
    assert answers(ShardedPuzzles(out)) == [[5], [1], [0]]


def test_earlier_versions_list_the_same_training_puzzles():
    old, new = (ShardedPuzzles(FIXTURES / f"prepared-v{x}").digests("train") for x in (2, 3))
    (puzzle,) = (x for x in read_puzzles(FIXTURES / "prepared-v3") if x.split == "train")
    assert old.tolist() == new.tolist() == [trained_on.digest(puzzle.panels, 3)]


def test_evaluate_counts_apart_what_a_model_or_its_start_was_trained_on(tmp_path, capsys):
    def learn(name, indices, *flags):
        """Lists a run's puzzles, and gives the list to a copy of the stored model."""
        data = write_files(tmp_path / name, {f"{i}.npz": pgm_bytes(i) for i in indices})
        job = plan("pgm", ["--data", str(data), "--curriculum=uniform", *flags], tmp_path)
        job._starting_point()
        job.folder.check(job.config)
        model = shutil.copytree(FIXTURES / "export-v1", tmp_path / f"{name}-model")
        shutil.copy(job.folder.path / trained_on.FILE, model)
        model_folder.write_card(model, model_folder.read_card(model))
        return str(model)

    def counts(data, model):
        capsys.readouterr()
        main(["evaluate", str(tmp_path / data), "--model", model, "--json"])
        report = json.loads(capsys.readouterr().out)
        return report["count"], report["trained_on"]["count"]

    first = learn("a", range(10))
    second = learn("b", range(10, 15), "--init", first)
    assert [counts("a", first), counts("a", second), counts("b", second)] == [(2, 8)] * 2 + [(2, 3)]

    # Neither another name, nor another answer, nor another order of the candidates hides a puzzle.
    order = [*range(8), *range(15, 7, -1)]
    copies = {f"x{i}.npz": pgm_bytes(image=panels(i)[order], target=np.int64(0)) for i in range(10)}
    write_files(tmp_path / "c", copies)
    assert counts("c", first) == (2, 8)
