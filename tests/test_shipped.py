"""The models in `saved_models/`, held to what the manual says of them."""

import json
import re
import shlex

import keras
import matplotlib.cbook
import numpy as np
import pytest
from PIL import Image

import keras_relational  # noqa: F401
from benchmarks.disturbances import CHANGES, changed, outcomes
from benchmarks.shipped import evaluate, rule_agreement, through_jpeg
from serving import Scorer, model_folder
from serving.formats import Puzzle, read_puzzles
from tests.helpers import ROOT, npz_bytes, succeed, write_files
from training.data.opening import open_source

FAMILIES = ["raven", "pgm"]
every_model = pytest.mark.parametrize("name", model_folder.SHIPPED_NAMES)
every_specialist = pytest.mark.parametrize("name", [*FAMILIES, "pgm-extrapolation"])


def fresh(name, count):
    """Test puzzles of a seed that no shipped model has met."""
    family, *regime = name.split("-")
    settings = {"regime": regime[0]} if regime else {}
    return open_source(family, seed=77, by_slot=True, **settings).take("test", range(count))


def whole(batch):
    return np.concatenate([batch.inputs["context"], batch.inputs["candidates"]], axis=1)


@pytest.mark.parametrize(
    "name, least", [("raven", 0.995), ("pgm", 0.995), ("pgm-extrapolation", 0.72)]
)
def test_accuracy_and_reasons_on_fresh_puzzles(name, least):
    batch = fresh(name, 420)
    result = Scorer.load(name).score(**batch.inputs)
    assert np.mean(result.answer == batch.labels["answers"]) >= least
    undecided = ("a near tie", "unsure")
    at_home = [all(x.startswith(undecided) for x in warnings) for warnings in result.warnings]
    assert np.mean(at_home) >= least - 0.03
    breaks = batch.labels["breaks"].astype(bool)
    surest = result.outputs["break_probabilities"].argmax(axis=-1)
    named = np.take_along_axis(breaks, surest[..., None], axis=-1)[..., 0]
    assert named[breaks.any(axis=-1)].mean() >= least - 0.03


@pytest.mark.slow
def test_raven_on_official_files(reference):
    scorer, puzzles = Scorer.load("raven"), list(read_puzzles(reference / "i-raven.tar.gz"))
    report = evaluate(scorer, puzzles)
    assert report["accuracy"] >= 0.995 and report["calibration_error"] < 0.01
    assert min(layout["accuracy"] for layout in report["by_layout"].values()) >= 0.98
    assert evaluate(scorer, map(through_jpeg, puzzles))["accuracy"] >= report["accuracy"] - 0.003
    assert min(rule_agreement(scorer, puzzles).values()) >= 0.975
    others = [x for v in ("raven", "raven-fair") for x in read_puzzles(reference / f"{v}.tar.gz")]
    assert evaluate(scorer, others)["accuracy"] == 1


@pytest.mark.slow
def test_pgm_on_outside_files(reference):
    scorer, puzzles = Scorer.load("pgm"), list(read_puzzles(reference / "pgm-like.tar.gz"))
    report = evaluate(scorer, puzzles)
    assert report["accuracy"] == 1 and report["calibration_error"] < 0.01
    assert min(rule_agreement(scorer, puzzles).values()) >= 0.975
    assert evaluate(scorer, read_puzzles(reference / "pgm-published"))["accuracy"] == 1


def test_raven_reads_the_outside_sheets_with_no_doubt(reference):
    """Their wrong candidates mix several sizes or greys, whose mean may be the right one."""
    assert outcomes(Scorer.load("raven"), list(read_puzzles(reference / "sheets"))) == (1, 0, 0)


@pytest.mark.parametrize("name", FAMILIES)
def test_moved_scaled_and_tinted_panels_are_answered(name):
    batch = fresh(name, 70)
    pairs = zip(whole(batch), batch.labels["answers"], strict=True)
    clean = [Puzzle(panels[:8], panels[8:], answer=answer) for panels, answer in pairs]
    disturbed = changed(clean, CHANGES["any shift, scale and paper up to those"], seed=0)
    right, wrong_unwarned, _ = outcomes(Scorer.load(name), disturbed)
    assert right >= 0.95 and wrong_unwarned <= 0.01


@every_model
def test_the_three_files_of_a_folder_agree(name):
    source = (
        open_source("mixed", variant="wide", side=80, colour=True) if name == "general" else None
    )
    inputs = source.take("test", [1, 2, 7]).inputs if source else fresh(name, 3).inputs
    inputs.pop("context_count", None)
    onnx, saved = (Scorer.load(name, runtime).score(**inputs) for runtime in ("onnx", "tensorflow"))
    assert onnx.outputs.keys() == saved.outputs.keys() == Scorer.load(name).card["outputs"].keys()
    for key, values in onnx.outputs.items():
        np.testing.assert_allclose(saved.outputs[key], values, rtol=1e-3, atol=1e-3)
    model = keras.saving.load_model(model_folder.find(name) / "model.keras")
    np.testing.assert_allclose(model(inputs)["logits"], onnx.logits, rtol=1e-3, atol=1e-3)


@every_model
def test_the_manual_gives_the_cards_command(name):
    card = Scorer.load(name).card
    assert (
        card["data"]["name"].startswith("generated") and card["results"]["steps"] == card["steps"]
    )
    words = (ROOT / "docs/solvers.md").read_text().replace("\\\n", " ").split()
    # The manual may start a fine-tuning from the run that it has just shown.
    command, manual = (
        re.sub(r"--init \S+", "", " ".join(x)) for x in (shlex.split(card["command"]), words)
    )
    assert command in manual


def test_the_models_stay_under_40_mb():
    assert 1e6 < sum(file.stat().st_size for file in ROOT.glob("saved_models/**/*.*")) < 40e6


def photographs():
    with matplotlib.cbook.get_sample_data("grace_hopper.jpg") as file:
        picture = np.asarray(Image.open(file).convert("L"))
    starts = range(0, 400, 100)
    return np.stack([picture[i : i + 160, j : j + 160] for i in starts for j in starts])


@every_specialist
def test_what_is_no_puzzle_of_the_family_gets_a_warning_and_no_confident_answer(name):
    shape = (16, 160, 160)
    cases = [np.full(shape, grey, np.uint8) for grey in (0, 128, 255)]
    cases += [np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8), photographs()]
    cases = np.stack([*cases, *whole(fresh("pgm" if name == "raven" else "raven", 28))])
    result = Scorer.load(name).score(cases[:, :8], cases[:, 8:])
    assert all(result.warnings) and result.probabilities.max() < 0.5


@pytest.mark.parametrize("name", FAMILIES)
def test_one_foreign_candidate_is_named_and_loses(name):
    batch = fresh(name, 1)
    context, candidates, answer = *(x[0] for x in batch.inputs.values()), batch.labels["answers"][0]
    result = Scorer.load(name).score(context, [*candidates, photographs()[5]])
    assert result.answer == answer and result.probabilities[8] < 0.01
    assert result.warnings == (f"candidate I: unlike any {name.upper()} panel",)


def test_score_answers_with_general_and_gives_reasons(tmp_path):
    batches = {name: fresh(name, 7) for name in FAMILIES}
    files = {
        f"{name}/{name.upper()}_{i}.npz": npz_bytes(image=image)
        for name, batch in batches.items()
        for i, image in enumerate(whole(batch))
    }
    write_files(tmp_path, files | {"photograph.npz": npz_bytes(image=photographs())})
    paths = [*FAMILIES, "photograph.npz"]
    done = succeed("-m", "serving", "score", *paths, "--json", "--plot", "a.png", cwd=tmp_path)
    *lines, photograph = map(json.loads, done.stdout.splitlines())
    assert {line["model"] for line in lines} == {"general"}
    answers = np.concatenate([batch.labels["answers"] for batch in batches.values()])
    assert np.sum([line["answer"] for line in lines] == answers) >= 13
    assert photograph["warnings"] and photograph["explanation"] is None
    assert "warning: photograph.npz: the context panels do not look like drawings" in done.stderr
    text = succeed("-m", "serving", "score", "pgm/PGM_0.npz", "--explain", cwd=tmp_path).stdout
    assert lines[7]["explanation"]["rules"][0]["text"] in text and text.count(" breaks ") == 7
    assert text.endswith("  answered by general:2\n")
