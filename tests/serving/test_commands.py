import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from serving import Scorer
from serving.evaluation import wilson_interval
from tests.helpers import (
    assert_one_line,
    panels,
    pgm_bytes,
    python,
    raven_bytes,
    succeed,
    write_files,
)


def answer(model, index):
    return Scorer.load(model).score(panels(index)[:8], panels(index)[8:]).answer


@pytest.fixture
def data(tmp_path, model):
    """Three test puzzles that the model gets right, right and wrong, and one for training."""
    files = {
        "PGM_neutral_test_0.npz": pgm_bytes(0, target=answer(model, 0)),
        "RAVEN_1_test.npz": raven_bytes(1, target=answer(model, 1)),
        "RAVEN_2_test.npz": raven_bytes(2, target=(answer(model, 2) + 1) % 8),
        "RAVEN_3_train.npz": raven_bytes(3, target=answer(model, 3)),
    }
    return write_files(tmp_path / "data", files)


@pytest.mark.parametrize("runtime", ["onnx", "tensorflow"])
def test_score_prints_a_json_line_a_puzzle_and_nothing_else(model, data, runtime):
    done = succeed("-m", "serving", "score", data, "--model", model, "--json", "--runtime", runtime)
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [line["source"] for line in lines] == sorted(map(str, data.iterdir()))
    assert [line["answer"] for line in lines] == [answer(model, index) for index in range(4)]
    assert sum(lines[0]["probabilities"]) == pytest.approx(1, abs=1e-5)
    assert done.stderr == ""


def test_scoring_needs_neither_tensorflow_nor_the_training_code(model, data):
    code = f"""
import sys
sys.modules.update(dict.fromkeys(["tensorflow", "keras", "training", "keras_relational"]))
from serving.__main__ import main
sys.exit(main(["score", {str(data)!r}, "--model", {str(model)!r}]))
"""
    assert len(succeed("-c", code).stdout.splitlines()) == 4


def test_bad_files_are_reported_and_the_rest_are_scored(model, data):
    write_files(data, {"A\nnew \x1b[2Jline.npz": b"broken"})
    done = python("-m", "serving", "score", data / "missing.npz", data, "--model", model)
    assert done.returncode == 2 and len(done.stdout.splitlines()) == 4
    missing, broken = done.stderr.splitlines()
    assert "missing.npz: no such file" in missing and r"A\nnew \x1b[2Jline.npz: damaged" in broken


def test_plot_draws_the_puzzle_and_marks_the_answer(model, data, tmp_path):
    file = data / "PGM_neutral_test_0.npz"
    succeed("-m", "serving", "score", file, "--model", model, "--plot", tmp_path / "a.png")
    picture = np.array(Image.open(tmp_path / "a.png"))
    np.testing.assert_array_equal(picture[64:224, 104:264, 0], panels(0)[0])
    row, column = divmod(answer(model, 0), 4)
    top, left = 608 + 216 * row, 16 + 176 * column
    np.testing.assert_array_equal(
        picture[top : top + 160, left : left + 160, 0], panels(0)[8 + answer(model, 0)]
    )
    assert picture[top - 3, left].tolist() == [9, 105, 218]


def test_evaluate_takes_the_test_split_and_counts_by_rule_and_layout(model, data):
    done = succeed("-m", "serving", "evaluate", data, "--model", model, "--json")
    report = json.loads(done.stdout)
    assert (report["count"], report["accuracy"], report["supervision"]) == (3, 2 / 3, "rules")
    assert report["by_layout"] == {"distribute_four": {"count": 2, "accuracy": 0.5}}
    assert report["by_rule"]["shape position OR"] == {"count": 1, "accuracy": 1.0}
    assert report["by_rule"]["size arithmetic"] == {"count": 2, "accuracy": 0.5}
    assert "Left out 1 files" in done.stderr
    text = succeed("-m", "serving", "evaluate", data, "--model", model, "--split", "all").stdout
    assert text.startswith("accuracy 75.0% on 4 puzzles") and "supervision: rules" in text


def test_evaluate_takes_all_files_when_none_is_named_test(model, data):
    done = succeed(
        "-m", "serving", "evaluate", data / "RAVEN_3_train.npz", "--model", model, "--json"
    )
    assert json.loads(done.stdout)["count"] == 1 and "all files count" in done.stderr


def test_evaluate_scores_what_a_cut_archive_still_holds(model, tmp_path):
    folder = write_files(tmp_path / "plain", {f"p{i}.npz": pgm_bytes(i) for i in range(4)})
    archive = Path(shutil.make_archive(tmp_path / "cut", "tar", folder))
    with tarfile.open(archive) as tar:
        archive.write_bytes(archive.read_bytes()[: tar.getmember("./p2.npz").offset])
    done = python("-m", "serving", "evaluate", archive, "--model", model, "--json")
    assert (done.returncode, json.loads(done.stdout)["count"]) == (2, 2)
    assert done.stderr.count("damaged or truncated") == 1


def test_evaluate_leaves_out_bad_and_unlabelled_files(model, data):
    write_files(data, {"a_b_test.npz": pgm_bytes(target=None), "c_d_test.npz": b""})
    done = python("-m", "serving", "evaluate", data, "--model", model, "--json")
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
        ("", "required"),
    ],
)
def test_a_mistake_gets_one_line(data, arguments, cause):
    assert_one_line(python("-m", "serving", *arguments.split(), cwd=data.parent), cause)


def test_the_interval_is_wilsons():
    assert wilson_interval(0.5, 10) == pytest.approx((0.2366, 0.7634), abs=1e-4)
    assert wilson_interval(1.0, 4) == pytest.approx((0.5101, 1.0), abs=1e-4)
