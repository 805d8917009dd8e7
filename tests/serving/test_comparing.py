"""Models from elsewhere, files of predictions, paired tests and the page of failures."""

import csv
import io
import json

import numpy as np
import onnx
import pytest
from scipy.stats import binomtest

from serving import Explanation, FoundRule, Result
from serving.comparing.failures import FailuresPage
from serving.comparing.foreign import ForeignModel
from serving.evaluation import compare
from serving.formats import Puzzle
from serving.formats.npz import from_arrays
from tests.helpers import assert_one_line, panels, write_files
from tests.serving.own_puzzles import own_arrays, own_bytes, png

NAMES = ["a/0.npz", "a/1.npz", "b/1.npz", "b/=3.npz"]
#: The targets are 0 to 3, so the last is wrong.
CLEAN = "file,prediction\na/0.npz,0\na/1.npz,1\nb/1.npz,2\n=3.npz,4\n"


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {name: own_bytes(i, category=f"<{name[0]}>") for i, name in enumerate(NAMES)}
    return write_files(tmp_path / "data", files).relative_to(tmp_path)


def predicted(command, data, text, *flags):
    (data.parent / "p.csv").write_bytes(text.encode())
    return command("evaluate", data, "--split", "all", "--predictions", "p.csv", *flags)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.partition("\n")[2].replace(",", "\t").replace(".npz", ""),
        "\ufeffMy model\r\n\r\n" + CLEAN.replace(",", ";").replace("\n", "\r\n"),
        CLEAN.replace("file,prediction", "Datei,Vorhersage").replace(",", " "),
        "file,answer,predicted_answer\na/0,A,A\na/1,B,B\nb/1,C,C\n=3,D,E\n",
        "file,label,answer,correct\na/0,0,0,1\na/1,1,1,1\nb/1,2,2,1\n=3,3,4,0\n",
        "y_true,y_pred,pred_prob,id\n0,0,.9,a/0\n1,1,.8,a/1\n2,2,1,b/1\n3,4,.5,=3\n",
        "a/0,A\na/1,b\nb/1,C\n'=3,E\n",
        ",target,pred,path\n0,0,0e+00,a\\0\n1,1,1.0,/x/a/1.npz\n2,2,2,d.zip:b/1.npz\n3,3,4,data/b/=3\n",
    ],
)
def test_predictions_give_the_same_report_however_they_are_written(command, data, text):
    done = predicted(command, data, text, "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, done.stderr, report["calibration_error"]) == (0, "", None)
    assert report["by_category"] == {
        "<a>": {"count": 2, "accuracy": 1.0},
        "<b>": {"count": 2, "accuracy": 0.5},
    }


@pytest.mark.parametrize(
    "text, cause",
    [
        (CLEAN + "a/1,3\n", "lines 3 and 6 both name data/a/1.npz"),
        ("0,0\n1,1\n=3,3\n", "line 2 fits both data/a/1.npz and data/b/1.npz"),
        (CLEAN.replace(",4", ",5"), "line 5 answers 5"),
        (CLEAN.replace(",2", ",0.7"), "line 4 is"),
        ("a/0,1,0,0,0,0\n", "over two columns"),
        ("file,answer,mine\na/0,A,B\n", "the columns 'answer' and 'mine' could each"),
        ("file,pred_1,pred_2\na/0,A,B\n", "the columns 'pred_1' and 'pred_2' could each"),
        ("file,correct answer\na/0,A\n", "no column holds predictions"),
        ("file,prediction\n", "is empty"),
    ],
)
def test_unclear_predictions_give_no_accuracy(command, data, text, cause):
    assert_one_line(predicted(command, data, text), "p.csv: ", cause)


def test_a_missing_puzzle_and_a_stray_row_are_named(command, data):
    done = predicted(command, data, CLEAN.replace("b/1", "c/1"))
    missing, stray = done.stderr.splitlines()
    assert "has no row for data/b/1.npz" in missing and "line 4" in stray
    assert done.returncode == 2 and "on 3 puzzles" in done.stdout and "errors: 1" in done.stdout


def test_predictions_for_pictures_are_not_the_key_nor_numbers_with_two_meanings(command, data):
    names = [*(f"context{i}" for i in range(3)), *(f"choice{i}" for i in (1, 2, 3))]
    files = {f"p/{name}.png": png(x) for name, x in zip(names, panels(), strict=False)}
    own = write_files(data.parent / "own", files | {"answers.csv": b"p,B"})
    assert_one_line(command("evaluate", own, "--predictions", own / "answers.csv"), "key itself")
    assert_one_line(predicted(command, own, "p,1"), "may count from 0 or")
    assert predicted(command, own, "p,B").stdout.startswith("accuracy 100.0% on 1")


def write_brightest(path, inputs, steps):
    """A model whose score for each of five candidates is its mean pixel."""
    text = f"""<ir_version: 8, opset_import: ["": 17]>
    brightest ({inputs}) => (float[N, 5] scores) {{ {steps} }}"""
    onnx.save(onnx.parser.parse_model(text), path)
    return path


def mean(axes, of):
    return f"ReduceMean <axes = {axes}, keepdims = 0> ({of})"


LAST_FIVE = "i = Constant <value_ints = [3, 4, 5, 6, 7]> () scores = Gather <axis = 1> (m, i)"
STACKED = ("float[N, 8, 24, 24] x", f"m = {mean([2, 3], 'x')} {LAST_FIVE}")
APART = "float[2, 5, 1, H, W] b, float[2, 3, 1, H, W] a", f"scores = {mean([2, 3, 4], 'b')}"


@pytest.mark.parametrize(
    "graph, layout, black, white",
    [
        (STACKED, "pixels=0..1", 0, 1),
        (STACKED, "pixels=1..-1", 1, -1),
        (APART, "pixels=0..255 axes=bpchw side=12 inputs=a,b", 0, 255),
        (("float[N, 3, 24, 24, 8] x", f"m = {mean([1, 2, 3], 'x')} {LAST_FIVE}"), "", -0.5, 0.5),
    ],
)
def test_a_foreign_model_gets_the_panels_as_stated(tmp_path, graph, layout, black, white):
    arrays = own_arrays(1, colour=not layout)
    path = write_brightest(tmp_path / "m.onnx", *graph)
    model = ForeignModel(path, layout or "pixels=-0.5..0.5 axes=bchwp", 1)
    result = model.score_puzzle(from_arrays(arrays, "x"))
    expected = black + (white - black) * arrays["candidates"].reshape(5, -1).mean(axis=1) / 255
    rounding = 0.004 if "side" in layout else 1e-5  # resizing rounds to whole grey levels
    np.testing.assert_allclose(result.logits, expected, atol=abs(white - black) * rounding)
    assert result.answer == expected.argmax()


@pytest.mark.parametrize(
    "graph, layout, cause",
    [
        (STACKED, "side=24", "what black and white are"),
        (STACKED, "pixels=0-1", "pixels is '0-1'"),
        (STACKED, "pixels=0..1 size=3", "knows no 'size'"),
        (STACKED, "pixels=0..1 axes=bpchw", "state axes"),
        (STACKED, "pixels=0..1 output=y", "has the outputs scores"),
        (STACKED, "pixels=0..1 side=12", "of shape [1, 8, 12, 12], but m.onnx takes"),
        (APART, "pixels=0..1 axes=bpchw side=12", "has the inputs b, a"),
        (APART, "pixels=0..1 axes=bpchw inputs=a,b", "state side"),
    ],
)
def test_a_layout_that_does_not_fit_gets_one_line(command, data, graph, layout, cause):
    model = write_brightest("m.onnx", *graph)
    assert_one_line(
        command("score", data / "a/0.npz", "--model", model, "--input-layout", layout), cause
    )


def test_scores_written_as_csv_are_predictions_to_compare_with(command, data):
    flags = ("--model", write_brightest("m.onnx", *STACKED), "--input-layout", "pixels=0..1")
    scores = command("score", data, *flags, "--csv").stdout
    answers = [own_arrays(i)["candidates"].mean(axis=(1, 2)).argmax() for i in range(4)]
    assert [x["letter"] for x in csv.DictReader(io.StringIO(scores))] == [
        "ABCDE"[answer] for answer in answers
    ]
    (data.parent / "m.csv").write_text(scores)
    ours, theirs = np.array([True, True, True, False]), np.equal(answers, range(4))
    for other in (["m.csv"], flags[1:]):
        paired = json.loads(predicted(command, data, CLEAN, "--json", "--against", *other).stdout)
        assert paired["paired"]["only_first"] == (ours & ~theirs).sum() > 0
        assert paired["against"]["accuracy"] == theirs.mean()
    table = predicted(command, data, CLEAN, "--csv", "--against", "m.csv").stdout
    first, *_, last = csv.DictReader(io.StringIO(table))
    assert (first["model"], first["accuracy"]) == ("p.csv", "0.75")
    assert (last["model"], float(last["accuracy"])) == ("difference", 0.75 - theirs.mean())
    assert "McNemar" in predicted(command, data, CLEAN, "--against", "m.csv").stdout


def test_a_name_never_becomes_a_formula(command, data, monkeypatch):
    model = write_brightest(data.resolve() / "m.onnx", *STACKED)
    monkeypatch.chdir(data / "b")
    done = command("score", "=3.npz", "--model", model, "--input-layout", "pixels=0..1", "--csv")
    assert done.stdout.splitlines()[1].startswith("'=3.npz,")


@pytest.mark.parametrize("first, second", [(0, 1), (9, 2), (5, 5), (3000, 3200)])
def test_the_paired_test_is_mcnemars(first, second):
    pairs = [(True, False)] * first + [(False, True)] * second + [(True, True), (False, False)] * 9
    found = compare(*zip(*pairs, strict=True))
    assert found["p_value"] == pytest.approx(binomtest(first, first + second).pvalue)
    b, c = ((count + 0.5) / (len(pairs) + 2) for count in (first, second))
    radius = 1.96 * np.sqrt((b + c - (b - c) ** 2) / (len(pairs) + 2))
    assert found["interval"] == pytest.approx((b - c - radius, b - c + radius))


def test_the_page_shows_the_wrong_answers_and_keeps_names_as_text(command, data):
    done = predicted(command, data, CLEAN, "--failures", "wrong.html")
    page = (data.parent / "wrong.html").read_text()
    assert "Drew 1 of 1 wrong answers" in done.stderr and page.count("<img") == 1
    assert "b/=3.npz</h2><p>Chose E; the answer is D.<br><b>Category:</b> &lt;b&gt;" in page


def test_the_page_names_the_rule_that_a_model_did_not_find(tmp_path):
    rules = ("size progression", "type constant", "color arithmetic")
    puzzle = Puzzle(panels()[:8], panels()[8:], "x", answer=1, rules=rules)
    found = Explanation((FoundRule("left size", "progression", "rows", 1.0),), ((),) * 8)
    page = FailuresPage(tmp_path / "a.html")
    page.add(puzzle, Result(0, np.full(8, 0.125), np.zeros(8), found))
    page.write({"model": "m", "interval": (0, 1), "accuracy": 0, "count": 1, "supervision": None})
    assert "<b>Missed:</b> color arithmetic (not" in (tmp_path / "a.html").read_text()
