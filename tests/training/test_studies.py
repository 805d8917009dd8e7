"""`python -m training.study`, with runs of a few steps."""

import json
import statistics

import pytest
from PIL import Image

from serving import Scorer, UserError
from tests.helpers import panels
from tests.training.processes import start
from training import sets, study
from training.commands.request import Request
from training.studies import STUDIES, curricula, frar
from training.studies.cells import Cell
from training.studies.charts import dot_chart
from training.studies.comparators import complexity, pgm, sprites
from training.studies.findings import Findings
from training.studies.lab import Lab, Run, Trial

TINY = ["--steps=2", "--batch-size=4", "--set=validation_size=4", "--set=test_size=8"]
PICTURES = [*TINY, "--seeds=1"]
#: The other rows differ in a student or a curriculum, which have their own tests.
ROWS = {
    "frar": ["D3 + D4, plain", "D3 + D4, teacher"],
    "curricula": ["half-random labels"],
    "general-design": ["no histogram", "2 dimensions, 7 bins each"],
}


def lab(*flags):
    return Lab(study.parser().parse_args(list(map(str, flags))))


def test_a_study_resumes_and_adds_seeds(tmp_path):
    trials = {"one": Trial(sets.plan_request, Request(), seeds=1)}
    (first,) = lab("sets", *TINY, "--out", tmp_path).run(trials)["one"]
    written = first.job.folder.results.stat().st_mtime_ns
    runs = lab("sets", *TINY, "--out", tmp_path, "--seeds", 2).run(trials)["one"]
    assert [run.job.config.seed for run in runs] == [0, 1]
    assert runs[0].job.folder.results.stat().st_mtime_ns == written
    assert (
        runs[0].results == first.results
        and runs[1].results["test_mse"] != first.results["test_mse"]
    )


def test_a_run_that_diverges_is_marked_and_the_study_goes_on(tmp_path, capsys):
    rates = {"wild": {"learning_rate": 1e30, "optimizer": "sgd"}, "tame": {}}
    trials = {name: Trial(sets.plan_request, Request(settings=x)) for name, x in rates.items()}
    for trains in (True, False):
        found = lab("sets", *TINY, "--out", tmp_path).run(trials)
        assert ("left out of the study" in capsys.readouterr().err) == trains
    cells = [Cell.of(name, "error", runs, "test_mse") for name, runs in found.items()]
    assert cells[0].text("g") == "none, 1 diverged" and cells[1].mean > 0
    written, *_ = Findings("", cells, dot_chart(cells, "")).write(tmp_path / "sets", "")
    wild, tame = json.loads(written.read_text())["runs"].values()
    assert "NaN or infinite" in wild["diverged"] and "diverged" not in tame


def test_a_papers_figure_stands_beside_its_own_design_and_the_table_says_what_differs(monkeypatch):
    results = {"test_accuracy": 0.5, "val_accuracy": 0.5, "training_seconds": 1}
    monkeypatch.setattr(Lab, "run", lambda _, trials: {x: [Run(None, results)] for x in trials})
    found = pgm.extrapolation(lab("pgm-extrapolation"))
    assert [cell.row for cell in found.cells if cell.paper == 25.9] == ["comparator, dense"]
    assert "far easier than PGM's" in found.table() and "no like-for-like" in found.table()
    at_full_size = pgm.extrapolation(lab("pgm-extrapolation", "--size", "paper"))
    assert at_full_size.cells[0].paper == 25.9 and "easier" not in at_full_size.table()


def test_a_study_warns_only_of_a_key_that_none_of_its_runs_reads(tmp_path, capsys):
    own = lab("frar", "--set=teacher_noise=1", "--set=outliers=0.5", "--out", tmp_path)
    own._warn_of_unread([own._plan(frar._trial(own, x), 0) for x in ("len", "D3 + D4, teacher")])
    assert capsys.readouterr().err.splitlines() == [
        "warning: --set outliers has no effect on any run of frar"
    ]


@pytest.mark.parametrize(
    "gains, expected",
    [
        ([9, 10, 11], "holds"),
        ([-0.2, 0, 0.2], "does not hold"),
        ([-9, -10, -11], "does not hold"),
        ([-3, 4, 11], "cannot be told"),
        ([30], "cannot be told"),
    ],
)
def test_a_verdict_follows_the_interval_of_the_gain(gains, expected):
    assert frar.verdict(Cell("", "", gains, [])) == expected


@pytest.mark.parametrize(
    "name, study_of", [("frar", frar.claims), ("curricula", curricula.compare)]
)
def test_no_row_of_the_teachers_studies_has_attribute_labels(name, study_of, monkeypatch, tmp_path):
    def planned(own, trials):
        jobs = {key: own._plan(trial, 0) for key, trial in trials.items()}
        assert {job.config.supervision for job in jobs.values()} == {"rules"}
        assert len({job.folder.path for job in jobs.values()}) == len(trials)
        for job in jobs.values():
            job.folder.path.mkdir(parents=True)
            job.folder.metrics.write_text('{"mixture": {"shape type AND": 0.5}}\n')
        return {key: [Run(job, {"test_accuracy": 0.5})] for key, job in jobs.items()}

    monkeypatch.setattr(Lab, "run", planned)
    assert len(study_of(lab(name, "--out", tmp_path)).cells) >= 20


@pytest.mark.parametrize("clean_share, expected", [(0.8, "does not hold"), (0.5, "cannot be told")])
def test_a_teacher_that_fails_its_control_refutes_nothing(
    clean_share, expected, monkeypatch, tmp_path
):
    def level(own, trials):
        job = own._plan(trials["random labels, teacher"], 0)
        job.folder.path.mkdir(parents=True)
        job.folder.metrics.write_text(json.dumps({"mixture": {"shape type AND": clean_share}}))
        return {key: [Run(job, {"test_accuracy": 0.5})] * 3 for key in trials}

    monkeypatch.setattr(Lab, "run", level)
    rows = {cell.row for cell in frar.claims(lab("frar", "--out", tmp_path)).cells}
    assert {f"the teacher beats equal shares: {expected}", "LEN beats WReN: does not hold"} <= rows


def test_a_run_in_minutes_is_not_repeated_unless_it_is_to_be_longer(tmp_path):
    def job(minutes):
        request = Request(minutes=minutes, settings={"validation_size": 4, "test_size": 8})
        return sets.plan_request(request, tmp_path)

    results = job(0.005).run(export=False)
    assert job(0.005).results() == results and job(5).results() is None


def test_a_cell_reports_the_spread_and_the_seeds_without_a_value():
    assert Cell("a", "b", [1, 2, 6], [], 9.5).text(".1f") == "3.0 ± 2.6 [-3.6, 9.6] (paper: 9.5)"
    assert Cell("a", "b", [4, None], []).text(".0f") == "4 in 1 of 2"
    assert Cell("a", "b", [float("nan")], []).record()["values"] == [None]


def test_the_users_vae_length_reaches_the_rows_with_a_vae_alone(tmp_path):
    own = lab("pretraining", "--set", "pretrain_steps=20", "--out", tmp_path)
    rows = [pgm.trial(own, "comparator", **x) for x in ({}, {"pretrain_steps": 2000})]
    without, with_one = (own._plan(row, 0).pretraining for row in rows)
    assert without is None and with_one.config.steps == 20


def test_a_frozen_run_takes_the_users_settings(tmp_path):
    own = lab("hausdorff", "--set", "learning_rate=0.5", "--out", tmp_path)
    job = own._plan(sprites.trial(own, "mlp", "x", "cnn", freeze=True), 0)
    assert job.config.settings.learning_rate == 0.5 and "frozen" in job.config.command


@pytest.mark.parametrize("name, key", [("landscape", "projection_dim"), ("pretraining", "beta")])
def test_a_key_that_the_study_varies_cannot_be_set(name, key, tmp_path):
    with pytest.raises(UserError, match="sets it itself"):
        study.main([name, "--set", f"{key}=1", "--out", str(tmp_path)])


@pytest.mark.parametrize("size", ["compact", "paper"])
def test_pgm_rows_get_the_same_puzzles_and_labels_and_as_many(size, tmp_path):
    own = lab("pgm-regimes", "--size", size, "--out", tmp_path)
    configs = [own._plan(pgm.trial(own, model), 0).config for model in pgm._MODELS]
    shared = {
        (x.data["fingerprint"], x.supervision, round(x.steps * x.batch_size, -4)) for x in configs
    }
    assert len(shared) == 1 and len({x.model for x in configs}) == 6


@pytest.mark.slow
def test_two_processes_share_one_study(tmp_path):
    command = ("training.study", "sets", *TINY, "--seeds=2", "--out", tmp_path)
    both = [process.ends() for process in (start(*command), start(*command))]
    tables, notes = [x.stdout for x in both], [x.stderr for x in both]
    assert tables[0] == tables[1] and "".join(notes).count("Training in") == 10
    record = json.loads((tmp_path / "sets.json").read_text())
    cell = record["cells"][0]
    results = [
        json.loads((tmp_path / "runs-2-steps" / x / "results.json").read_text())
        for x in cell["runs"]
    ]
    assert cell["values"] == [x["test_mse"] for x in results]
    assert cell["deviation"] == pytest.approx(statistics.stdev(cell["values"]))
    assert record["format_version"] == 1 and len(record["runs"]) == 10


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    """Studies share their runs."""
    return tmp_path_factory.mktemp("studies")


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [name for name in STUDIES if name not in ("sets", "raven-regimes")]
)
def test_every_study_writes_its_table_and_plot(name, out, monkeypatch):
    monkeypatch.setattr(sprites, "DIMENSIONS", (1, 2))
    monkeypatch.setattr(complexity, "_SIZES", (30, 100))
    monkeypatch.setattr(complexity, "_RATIOS", (0.6,))
    monkeypatch.setattr(pgm, "_MODELS", pgm._MODELS[:1])
    monkeypatch.setattr("training.studies.comparators.frozen._MOST", 500)
    monkeypatch.setattr(curricula, "_CURRICULA", ("aioli",))
    rows = [f"--row={row}" for row in ROWS.get(name, ())]
    assert study.main([name, *PICTURES, *rows, "--out", str(out)]) == 0
    record = json.loads((out / f"{name}.json").read_text())
    assert len(record["cells"]) > 1 and all(len(cell["values"]) == 1 for cell in record["cells"])
    assert {run["training_examples"] for run in record["runs"].values()} == {8}
    assert Image.open(out / f"{name}.png").width > 400


@pytest.mark.slow
def test_the_papers_sprite_setting_runs(out):
    assert study.main(["comparator-input", "--size=paper", *PICTURES, "--out", str(out)]) == 0
    run = next(iter(json.loads((out / "comparator-input-paper.json").read_text())["runs"]))
    settings = json.loads((out / "runs-2-steps" / run / "config.json").read_text())["settings"]
    assert settings["pretrain_steps"] == 2
    assert (settings["encoder"], settings["hidden"], settings["learning_rate"]) == ("cnn", 4, 1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    "model, size",
    [*((x, "paper") for x in pgm._MODELS[1:]), ("vae-wren", "compact"), ("mxgnet", "compact")],
)
def test_a_studys_baseline_trains_and_serves(model, size, out):

    own = lab("pgm-extrapolation", "--size", size, *PICTURES, "--out", out)
    job = own._plan(pgm.trial(own, model), 0)
    job.run()
    assert (job.pretraining is not None) == (model in ("mlrn-p", "vae-wren"))
    found = Scorer.load(job.folder.path).score(panels()[:8], panels()[8:])
    assert found.probabilities.sum() == pytest.approx(1, abs=1e-5)
