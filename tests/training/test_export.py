import json
import resource

import keras
import numpy as np
import onnx
import onnxruntime
import pytest
import tensorflow as tf
from keras import ops

import training
from keras_relational import layers, models
from serving import Scorer, UserError
from tests.helpers import panels
from tests.library.cases import assert_close
from training.common.precision import architecture_of, from_architecture
from training.export import writers

PUZZLES = np.stack([panels(index) for index in range(6)])
INPUTS = {"context": PUZZLES[:, :8], "candidates": PUZZLES[:, 8:]}


def ranker(**settings):
    inputs = [keras.Input((5,), name="left"), keras.Input((5,), name="right")]
    return keras.Model(
        inputs, layers.LowDimComparator(3, combiner_units=(4, 1), **settings)(inputs)
    )


def assert_serves(folder, expected):
    for runtime in ("onnx", "tensorflow"):
        assert_close(Scorer.load(folder, runtime).score(**INPUTS).logits, expected)


#: The other `paper` sizes add no kind of operation, or are exported by a run of another test.
SLOWLY_EXPORTED = [*((x, "compact") for x in models.NAMES[2:]), ("t-len", "paper")]


@pytest.mark.parametrize(
    "name, size",
    [
        *((name, "compact") for name in models.NAMES[:2]),
        *(pytest.param(*key, marks=pytest.mark.slow) for key in SLOWLY_EXPORTED),
    ],
)
def test_a_solver_has_one_signature_in_both_runtimes(name, size, tmp_path):
    model = models.build(name, size, rule_bits=12, family="raven" if "drt" in name else "pgm")
    folder = training.export.export_model(model, tmp_path / "1")
    logits = model(INPUTS)["logits"]
    assert_serves(tmp_path, logits)
    card = json.loads((folder / "card.json").read_text())
    candidates = 8 if name in models.EIGHT_CANDIDATE_NAMES else None
    assert card["inputs"] == {
        "context": {"dtype": "uint8", "shape": [None, 8, 160, 160]},
        "candidates": {"dtype": "uint8", "shape": [None, candidates, 160, 160]},
    }
    assert set(card["outputs"]) == {"logits", "probabilities"}
    assert set(card["parity"]) == {"onnx", "tensorflow", "keras"}
    assert max(card["parity"].values()) < 1e-4 * max(1, np.abs(logits).max())
    proto = onnx.load(folder / "model.onnx")
    assert {opset.domain: opset.version for opset in proto.opset_import}[""] == 17
    assert [tensor.name for tensor in proto.graph.input] == ["context", "candidates"]
    assert [tensor.name for tensor in proto.graph.output] == ["logits", "probabilities"]


def test_a_mixed_precision_model_is_exported_in_float32(tmp_path):
    exact = ranker()
    mixed = from_architecture(architecture_of(exact), "mixed_bfloat16")
    mixed.set_weights(exact.get_weights())
    left, right = np.random.default_rng(0).normal(size=(2, 9, 5)).astype("float32")
    assert mixed([left, right]).dtype == tf.bfloat16
    session = onnxruntime.InferenceSession(
        training.export.export_model(mixed, tmp_path) / "model.onnx"
    )
    assert_close(
        session.run(["output"], {"left": left, "right": right}), exact([left, right]), 1e-6
    )


class Darkest(keras.Model):
    """A user's subclassed solver, which is not registered with Keras."""

    def build(self, input_shape):
        self.scale = self.add_weight((), "random_normal")

    def call(self, inputs):
        return ops.mean(ops.cast(inputs["candidates"], "float32"), axis=(2, 3)) * self.scale


def test_a_users_subclassed_solver(tmp_path):
    model = Darkest()
    expected = model(INPUTS)
    assert_serves(training.export.export_model(model, tmp_path), expected)


def test_a_users_solver_with_float_inputs_and_exactly_eight_candidates(tmp_path):
    inputs = [keras.Input((8, 160, 160), name=name) for name in ("candidates", "context")]
    model = keras.Model(inputs, keras.layers.Dense(8)(ops.mean(inputs[0] - inputs[1], axis=(2, 3))))
    training.export.export_model(model, tmp_path)
    assert_serves(tmp_path, model([np.float32(INPUTS[name]) for name in ("candidates", "context")]))
    with pytest.raises(UserError, match="exactly 8"):
        Scorer.load(tmp_path).score(PUZZLES[0, :8], PUZZLES[0, :3])


def test_a_users_sequential_model(tmp_path):
    model = keras.Sequential([keras.Input((None, 2), name="points"), layers.PairwiseRelation((4,))])
    session = onnxruntime.InferenceSession(
        training.export.export_model(model, tmp_path) / "model.onnx"
    )
    assert_close(
        session.run(None, {"points": np.ones((2, 9, 2), "float32")}), model(np.ones((2, 9, 2)))
    )


def test_an_export_that_differs_is_refused_and_the_old_one_kept(tmp_path, monkeypatch):
    folder = training.export.export_model(ranker(), tmp_path / "1")
    old = (folder / "model.onnx").read_bytes()
    monkeypatch.setattr(writers, "write_onnx", lambda serve, path: path.write_bytes(old))
    with pytest.raises(UserError, match=r"the onnx export of .* differs"):
        training.export.export_model(ranker(), folder)
    assert list(tmp_path.iterdir()) == [folder] and (folder / "model.onnx").read_bytes() == old


def test_a_full_disk_is_named_and_the_old_export_kept(tmp_path):
    folder = training.export.export_model(ranker(), tmp_path / "1")
    card, limits = (folder / "card.json").read_text(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        with pytest.raises(UserError, match=r"1: cannot be written \(File too large\)"):
            training.export.export_model(ranker(), folder)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(tmp_path.iterdir()) == [folder] and (folder / "card.json").read_text() == card


def test_an_operation_that_onnx_lacks_is_named(tmp_path):
    x = keras.Input((3, 3))
    with pytest.raises(UserError, match=r"does not convert to ONNX .*Qr"):
        training.export.export_model(keras.Model(x, ops.qr(x)[0]), tmp_path / "1")


def test_a_users_files_are_never_overwritten(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(UserError, match=r"would overwrite notes\.txt"):
        training.export.export_model(ranker(), tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
