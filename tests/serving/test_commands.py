import json
import shutil
import tarfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from serving import Result, Scorer
from serving.common.cli import VERSION
from serving.evaluation import wilson_interval
from serving.formats.npz import from_arrays
from serving.plot import draw_sheet
from tests.helpers import (
    FIXTURES,
    ROOT,
    assert_one_line,
    panels,
    pgm_bytes,
    raven_bytes,
    succeed,
    write_files,
)
from tests.serving.own_puzzles import own_arrays, own_bytes


@cache
def answer(index):
    return (
        Scorer.load(FIXTURES / "export-v1", threads=1)
        .score(panels(index)[:8], panels(index)[8:])
        .answer
    )


@pytest.fixture
def data(tmp_path, model):
    """Three test puzzles that the model gets right, right and wrong, and one for training."""
    files = {
        "PGM_neutral_test_0.npz": pgm_bytes(0, target=answer(0)),
        "RAVEN_1_test.npz": raven_bytes(1, target=answer(1)),
        "RAVEN_2_test.npz": raven_bytes(2, target=(answer(2) + 1) % 8),
        "RAVEN_3_train.npz": raven_bytes(3, target=answer(3)),
    }
    return write_files(tmp_path / "data", files)


@pytest.mark.parametrize("runtime", ["onnx", "tensorflow"])
def test_score_prints_a_json_line_a_puzzle_and_nothing_else(model, data, runtime):
    done = succeed("-m", "serving", "score", data, "--model", model, "--json", "--runtime", runtime)
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [line["source"] for line in lines] == sorted(map(str, data.iterdir()))
    assert [line["answer"] for line in lines] == [answer(index) for index in range(4)]
    assert sum(lines[0]["probabilities"]) == pytest.approx(1, abs=1e-5)
    # The untrained model hardly prefers any candidate, and says so.
    assert [": a near tie between" in line for line in done.stderr.splitlines()] == [True] * 4


def test_scoring_needs_neither_tensorflow_nor_the_training_code(model, data):
    code = f"""
import sys
sys.modules.update(dict.fromkeys(["tensorflow", "keras", "training", "keras_relational"]))
from serving.__main__ import main
sys.exit(main(["score", {str(data)!r}, "--model", {str(model)!r}]))
"""
    assert len(succeed("-c", code).stdout.splitlines()) == 4


def test_bad_files_are_reported_and_the_rest_are_scored(command, model, data):
    write_files(data, {"A\nnew \x1b[2Jline.npz": b"broken"})
    done = command("score", data / "missing.npz", data, "--model", model)
    assert done.returncode == 2 and len(done.stdout.splitlines()) == 4
    missing, broken = [x for x in done.stderr.splitlines() if not x.startswith("warning")]
    assert "missing.npz: no such file" in missing and r"A\nnew \x1b[2Jline.npz: damaged" in broken


def test_plot_draws_the_puzzle_and_marks_the_answer(command, model, data, tmp_path):
    file = data / "PGM_neutral_test_0.npz"
    command("score", file, "--model", model, "--plot", tmp_path / "a.png")
    picture = np.array(Image.open(tmp_path / "a.png"))[22:]  # below the line of its warning
    np.testing.assert_array_equal(picture[64:224, 104:264, 0], panels(0)[0])
    row, column = divmod(answer(0), 4)
    top, left = 608 + 216 * row, 16 + 176 * column
    np.testing.assert_array_equal(
        picture[top : top + 160, left : left + 160, 0], panels(0)[8 + answer(0)]
    )
    assert picture[top - 3, left].tolist() == [9, 105, 218]


def test_evaluate_takes_the_test_split_and_counts_by_rule_and_layout(command, model, data):
    done = command("evaluate", data, "--model", model, "--json")
    report = json.loads(done.stdout)
    assert (report["count"], report["accuracy"], report["supervision"]) == (3, 2 / 3, "rules")
    assert report["by_layout"] == {"distribute_four": {"count": 2, "accuracy": 0.5}}
    assert report["by_rule"]["shape position OR"] == {"count": 1, "accuracy": 1.0}
    assert report["by_rule"]["size arithmetic"] == {"count": 2, "accuracy": 0.5}
    assert "Left out 1 files" in done.stderr
    text = command("evaluate", data, "--model", model, "--split", "all").stdout
    assert text.startswith("accuracy 75.0% on 4 puzzles") and "supervision: rules" in text


def test_evaluate_takes_all_files_when_none_is_named_test(command, model, data):
    done = command("evaluate", data / "RAVEN_3_train.npz", "--model", model, "--json")
    assert json.loads(done.stdout)["count"] == 1 and "all files count" in done.stderr


def test_evaluate_scores_what_a_cut_archive_still_holds(command, model, tmp_path):
    folder = write_files(tmp_path / "plain", {f"p{i}.npz": pgm_bytes(i) for i in range(4)})
    archive = Path(shutil.make_archive(tmp_path / "cut", "tar", folder))
    with tarfile.open(archive) as tar:
        archive.write_bytes(archive.read_bytes()[: tar.getmember("./p2.npz").offset])
    done = command("evaluate", archive, "--model", model, "--json")
    assert (done.returncode, json.loads(done.stdout)["count"]) == (2, 2)
    assert done.stderr.count("damaged or truncated") == 1


def test_evaluate_leaves_out_bad_and_unlabelled_files(command, model, data):
    write_files(data, {"a_b_test.npz": pgm_bytes(target=None), "c_d_test.npz": b""})
    done = command("evaluate", data, "--model", model, "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["count"], report["failed"]) == (2, 3, 2)
    assert "a_b_test.npz: has no 'target'" in done.stderr


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ("score data --model nowhere", "nowhere: no such folder"),
        ("score data --model model --runtime torch", "invalid choice: 'torch'"),
        ("score data --model model --plot a.doc", "a.doc: unknown picture format"),
        ("score data --model model --plot no/a.png", "does not exist"),
        ("evaluate data --model model --split val", "try --split all"),
        ("evaluate model --model model", "holds no .npz files"),
        ("evaluate nowhere --model model", "no such file or folder"),
        ("score data --json --csv", "not allowed with"),
        ("score a.png --plot ./a.png", "is one of the inputs"),
        ("score data --plot data/answer.png", "lies in data"),
        ("score data --input-layout pixels=0..1", "describes an ONNX file"),
        ("score data --model a.onnx", "a.onnx: no such file"),
        ("evaluate data --failures a.png", "end the name in .html"),
        ("evaluate data --model pgm --predictions a.csv", "use --against"),
        ("", "required"),
    ],
)
def test_a_mistake_gets_one_line(command, data, monkeypatch, arguments, cause):
    monkeypatch.chdir(data.parent)
    assert_one_line(command(*arguments.split()), cause)


def test_the_interval_is_wilsons():
    assert wilson_interval(0.5, 10) == pytest.approx((0.2366, 0.7634), abs=1e-4)
    assert wilson_interval(1.0, 4) == pytest.approx((0.5101, 1.0), abs=1e-4)


@pytest.mark.parametrize("words", ["", "score", "evaluate", "serve"])
def test_every_command_gives_the_librarys_version(command, words):
    assert command(*words.split(), "--version").stdout == f"keras-relational {VERSION}\n"
    assert f'__version__ = "{VERSION}"' in (ROOT / "keras_relational/__init__.py").read_text()


def test_a_person_reads_the_letter_beside_the_number(command, model, data):
    chosen, label = answer(2), (answer(2) + 1) % 8
    line = command("score", data / "RAVEN_2_test.npz", "--model", model).stdout
    assert f": answer {chosen} ({'ABCDEFGH'[chosen]}, " in line
    assert line.endswith(f"%), label is {label} ({'ABCDEFGH'[label]})\n")


def test_a_puzzle_that_the_model_does_not_take_does_not_stop_the_others(command, model, data):
    other_size = own_bytes(0, context=8, size=(30, 50), colour=True, category="mine")
    write_files(data, {"0_test.npz": own_bytes(0), "1_test.npz": other_size})
    scored = command("score", data, "--model", model)
    assert (scored.returncode, len(scored.stdout.splitlines())) == (2, 5)
    (error,) = [line for line in scored.stderr.splitlines() if line.startswith("error")]
    assert "0_test.npz: got a 2 x 2 matrix" in error
    report = json.loads(command("evaluate", data, "--model", model, "--json").stdout)
    assert (report["count"], report["failed"], report["model"]) == (4, 1, "model:1")
    assert {name: x["count"] for name, x in report["by_category"].items()} == {"mine": 1}


@pytest.mark.parametrize("context, left, rows", [(3, 192, 2), (5, 104, 2), (8, 104, 3)])
def test_a_plot_shows_any_matrix_in_its_shape_and_colours(context, left, rows):
    arrays = own_arrays(0, context, size=(160, 160), colour=True)
    shares = np.full(5, 0.2)
    picture = np.array(draw_sheet(from_arrays(arrays, "x"), Result(0, shares, shares)))
    second_row = arrays["context"][(context + 1) // rows]
    np.testing.assert_array_equal(picture[240:400, left : left + 160], second_row)
    top = 64 + 176 * rows + 16
    np.testing.assert_array_equal(picture[top : top + 160, 16:176], arrays["candidates"][0])


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_a_plot_does_not_replace_an_input_that_has_another_name(command, data, link):
    (original := data.parent / "sheet.png").write_bytes(b"mine")
    link(data / "sheet.png", original)
    assert_one_line(command("score", data, "--plot", original), "is one of the inputs")
    assert original.read_bytes() == b"mine"
