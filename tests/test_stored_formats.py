"""What users stored with any release opens, whole. See `fixtures/README.md`."""

import json
import shutil
import zipfile

import keras
import numpy as np
import pytest

from serving import Scorer, UserError
from tests.fixtures.make import FLAGS, blocks, teacher
from tests.helpers import FIXTURES, ROOT
from tests.in_process import run_module
from tests.library.cases import assert_close, stored_call
from training.data.opening import open_source
from training.data.shards import index
from training.runs import checkpoint, weights
from training.runs.run_folder import RunFolder

EXPECTED = {}
for file in FIXTURES.glob("expected-*.npz"):
    with np.load(file) as stored:
        EXPECTED |= stored
PUZZLE = {"context": EXPECTED["panels"][None, :8], "candidates": EXPECTED["panels"][None, 8:]}


@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("layers-v1/*.keras")), ids=lambda path: path.stem
)
def test_saved_layers(path):
    model = keras.saving.load_model(path)
    inputs, outputs = stored_call(path, model)
    assert_close(model(inputs), outputs)


def test_every_registered_layer_is_in_a_stored_file():
    files = [*FIXTURES.rglob("*.keras"), *ROOT.glob("saved_models/*/*/model.keras")]
    stored = "".join(zipfile.Path(file, "config.json").read_text() for file in files)
    ours = [x for x in keras.saving.get_custom_objects() if x.startswith("keras_relational>")]
    missing = {name.split(">")[1] for name in ours if f'"{name}"' not in stored}
    parts_of_other_layers = {"Dense", "Whitening", "LineJudge", "PairJudge", "ContextAttention"}
    assert missing == {"RAdam", *parts_of_other_layers}


@pytest.mark.parametrize("name", ["teacher-v1.npz", "teacher-v2.npz", "teacher-v3.npz"])
def test_a_saved_teacher(name):
    with np.load(FIXTURES / f"expected-{name}") as expected:
        mixture = teacher(FIXTURES / name).mixture()
        np.testing.assert_allclose(mixture - 1 / 3, expected["mixture"] - 1 / 3, rtol=0.01)


@pytest.mark.parametrize("runtime", ["onnx", "tensorflow"])
def test_export(runtime):
    assert_close(
        Scorer.load(FIXTURES / "export-v1", runtime).score(**PUZZLE).logits[0], EXPECTED["logits"]
    )


def test_the_exports_keras_file_and_the_checkpoint():
    exported = keras.saving.load_model(FIXTURES / "export-v1/model.keras")
    restored = weights.restore_model(checkpoint.load_newest(FIXTURES / "run-v1/checkpoints"))
    for model in (exported, restored):
        assert_close(model(PUZZLE)["logits"][0], EXPECTED["logits"])


def test_the_run_resumes_with_its_teacher(tmp_path):
    run = shutil.copytree(FIXTURES / "run-v1", tmp_path / "run")
    done = run_module("training.pgm", *FLAGS, "--steps", 14, "--out", run)
    assert done.returncode == 0 and "Resuming at step 12" in done.stderr, done.stderr
    assert len((run / "metrics.jsonl").read_text().splitlines()) == 7
    assert len(checkpoint.load_newest(run / "checkpoints").curriculum["replay/rewards"]) == 6


def test_prepared_data():
    source = open_source("raven", FIXTURES / "prepared-v1")
    for number, split in enumerate(("train", "val", "test")):
        batch = source.take(split, range(source.size(split)))
        np.testing.assert_array_equal(np.concatenate([*batch.inputs.values()], 1), [blocks(number)])
        assert batch.labels["answers"].tolist() == [number]
        assert batch.labels["rules"].tolist() == [[1] * 9]
    drawn = source.draw([source.categories.index("size arithmetic")], np.random.default_rng(0))
    assert drawn.labels["answers"].tolist() == [0] and drawn.membership.tolist() == [[True] * 4]


def test_newer_formats_are_refused(tmp_path, monkeypatch):
    (tmp_path / "config.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(UserError, match="newer release"):
        RunFolder(tmp_path).read_config()
    monkeypatch.setattr(index, "FORMAT_VERSION", 0)
    with pytest.raises(UserError, match="newer release"):
        open_source("raven", FIXTURES / "prepared-v1")
    monkeypatch.setattr(checkpoint, "FORMAT_VERSION", 0)
    with pytest.raises(UserError, match="newer release"):
        checkpoint.load_newest(FIXTURES / "run-v1/checkpoints")
