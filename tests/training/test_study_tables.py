"""A study's intervals and its tables, from results that are made up."""

import csv
import os
import re
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from serving import UserError
from tests.helpers import raven_bytes, write_files
from training import study
from training.runs.run_folder import RunFolder
from training.studies import lab, markup
from training.studies.cells import Cell
from training.studies.charts import dot_chart
from training.studies.findings import Findings
from training.studies.lab import Run

NAME = "=a_b|*c* <i> & 5% {x} \\y ~^#$"


def run(folder, results, model="len"):
    config = SimpleNamespace(command="", data={}, seed=0, model=model)
    job = SimpleNamespace(config=config, folder=RunFolder(folder), pretraining=None)
    return Run(job, results, "attributeless-size")


def finished(accuracy):
    return {
        **dict.fromkeys(("training_examples", "training_seconds", "hardware")),
        "supervision": "answers",
        "test_accuracy": accuracy,
        "test_count": 200,
        "test_accuracy_by_layout": {"center_single": accuracy},
        "test_count_by_layout": {"center_single": 30},
        "val_accuracy_by_layout": {"center_single": 1.0},
        "val_count_by_layout": {"center_single": 20},
        "test_accuracy_by_rule": {"size arithmetic": 0.25},
        "test_count_by_rule": {"size arithmetic": 8},
    }


def test_an_interval_is_students_or_wilsons_or_both():
    values = [61.0, 70.0, 64.0]
    student = stats.t.interval(0.95, 2, np.mean(values), stats.sem(values))
    assert Cell("", "", values, []).interval == pytest.approx(student)
    wilson = 100 * np.array(stats.binomtest(130, 200).proportion_ci(method="wilson"))
    assert Cell("", "", [65], [], examples=200).interval == pytest.approx(wilson, abs=1e-3)
    both = 65 + np.array([-1, 1]) * np.hypot(np.array(student) - 65, wilson - 65)
    assert Cell("", "", values, [], examples=200).interval == pytest.approx(both, abs=1e-3)
    assert Cell("", "", [65], []).interval is None
    # Seeds that agree do not make 14 puzzles many.
    assert Cell("", "", [100, 100], [], examples=14).text(".0f") == "100 ± 0 [78, 100]"


def test_every_format_has_the_layouts_the_rules_and_the_run_that_diverged(tmp_path):
    outcomes = [finished(0.5), {"diverged": "NaN"}, finished(0.6)]
    runs = [run(tmp_path / str(seed), results) for seed, results in enumerate(outcomes)]
    cells = [Cell.of(NAME, "test", runs, "test_accuracy")]
    Findings("Accuracy", cells, dot_chart(cells, "%")).write(tmp_path / "study", "")

    with (tmp_path / "study.csv").open() as file:
        overall, *parts = csv.DictReader(file)
    assert overall["row"] == f"'{NAME}" and overall["regime"] == "attributeless-size"
    assert [overall[x] for x in ("seeds", "diverged", "examples", "mean")] == [
        "3",
        "1",
        "200",
        "55.0",
    ]
    assert (float(overall["low"]), float(overall["high"])) == cells[0].interval
    assert [[x[key] for key in ("measure", "by", "group", "examples", "mean")] for x in parts] == [
        ["val_accuracy", "layout", "center_single", "20", "100.0"],
        ["test_accuracy", "layout", "center_single", "30", "55.0"],
        ["val_accuracy", "rule", "size arithmetic", "", ""],
        ["test_accuracy", "rule", "size arithmetic", "8", "25.0"],
    ]
    assert (
        r"| =a_b\|\*c\* \<i\> \& 5% {x} \\y \~^\#\$ | answers | 3 | "
        "55.0 ± 7.1 [0.0, 100.0] in 2 of 3, 1 diverged |"
    ) in (tmp_path / "study.md").read_text()
    latex = (tmp_path / "study.tex").read_text()
    assert (
        r"=a\_b\textbar{}{*}c{*} \textless{}i\textgreater{} \& 5\% \{x\} \textbackslash{}y "
        r"\textasciitilde{}\textasciicircum{}\#\$ & center\_single & 100.0 $\pm$ 0.0"
    ) in latex
    assert re.findall(r"caption{Accuracy by (\w+)", latex) == ["layout", "rule"]


def test_a_line_break_in_a_name_ends_no_row():
    table = markup.Table("t", ["a", "b", "c"], [["x\ny", "z", "1"]])
    assert markup.markdown(table).splitlines()[-1] == r"| x\\ny | z | 1 |"
    assert r"x\textbackslash{}ny & z & 1 \\" in markup.latex(table)


@pytest.mark.parametrize(
    "command, message",
    [
        ("hausdorff --model mine:net", "the rows of hausdorff are not models; use one of sets"),
        ("sets --model wren", "give your own as MODULE:FUNCTION, or choose from comparator"),
        ("sets --model mine:net --supervision rules", "sets has only answers"),
        ("pgm-regimes --supervision rules", "for the rows that --model adds"),
        ("sets --regime neutral", "use pgm-regimes or raven-regimes"),
        ("raven-regimes --regime color", "choose from neutral, attributeless-color"),
        ("raven-regimes --row len --data files", "does not tell attributeless-color from"),
    ],
)
def test_mistakes_are_refused_before_any_training(command, message, tmp_path, monkeypatch):
    files = {f"{i}_{split}.npz": raven_bytes(i) for i, split in enumerate(["train", "val", "test"])}
    write_files(tmp_path / "files", files)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match=message):
        study.main(command.split())


def test_results_from_before_a_models_last_edit_get_a_warning(tmp_path, monkeypatch, capsys):
    write_files(tmp_path, {"edited_model.py": b"raise SystemExit", "run/config.json": b"{}"})
    monkeypatch.syspath_prepend(tmp_path)
    job = run(tmp_path / "run", {}, "edited_model:net").job
    os.utime(tmp_path / "run/config.json", (2000, 2000))
    for edited, warns in ((1000, False), (3000, True)):
        os.utime(tmp_path / "edited_model.py", (edited, edited))
        lab._warn_of_changed_code([job])
        assert ("before edited_model.py last changed" in capsys.readouterr().err) == warns
