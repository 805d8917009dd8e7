import sys
from unittest.mock import patch

import keras
import numpy as np
import onnx
import onnxruntime
import pytest
import tensorflow as tf
from keras import ops
from tensorflow.python.eager import context as eager

import keras_relational
import training
from keras_relational import layers, models
from serving import Scorer, UserError
from serving.formats.fitting import fit_panels
from tests.helpers import panels
from tests.library.cases import assert_close
from tests.training.exporting import card_of, ranker, single
from tests.training.toy import ToyTask, toy_config
from training.common.precision import architecture_of, from_architecture
from training.export import parity
from training.export.from_run import export_run
from training.export.signature import Signature
from training.loop.run import run
from training.runs.run_folder import RunFolder

PUZZLES = np.stack([panels(index) for index in range(6)])
INPUTS = {"context": PUZZLES[:, :8], "candidates": PUZZLES[:, 8:]}


def run_onnx(folder, **inputs):
    return onnxruntime.InferenceSession(folder / "model.onnx").run(None, inputs)[0]


def assert_serves(folder, expected):
    for runtime in ("onnx", "tensorflow"):
        assert_close(Scorer.load(folder, runtime).score(**INPUTS).logits, expected)


#: The other `paper` sizes add no kind of operation, or are exported by a run of another test.
SLOWLY_EXPORTED = [*((x, "compact") for x in models.NAMES[1:]), ("t-len", "paper")]


@pytest.mark.parametrize(
    "name, size",
    [
        (models.NAMES[0], "compact"),
        *(pytest.param(*key, marks=pytest.mark.slow) for key in SLOWLY_EXPORTED),
    ],
)
def test_a_solver_has_one_signature_in_both_runtimes(name, size, tmp_path):
    model = models.build(name, size, rule_bits=12, family="raven" if "drt" in name else "pgm")
    folder = training.export.export_model(model, tmp_path / "1")
    logits = model(INPUTS)["logits"]
    assert_serves(tmp_path, logits)
    card = card_of(folder)
    assert (card["context_panels"], card["any_size"]) == ([8], False)
    assert card["versions"]["keras_relational"] == keras_relational.__version__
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


def test_general_is_served_for_every_matrix_at_any_size(tmp_path):
    model = models.build("general", colour=True)
    folder = training.export.export_model(model, tmp_path / "1")
    card, scorer = card_of(folder), Scorer.load(folder)
    assert (card["context_panels"], card["any_size"]) == ([3, 5, 8], True)
    panel_input = {"dtype": "uint8", "shape": [None, None, 80, 80, 3]}
    assert card["inputs"] == {"context": panel_input, "candidates": panel_input}
    coloured = np.stack(PUZZLES[:3], axis=-1)
    fitted = fit_panels(coloured, 80, colour=True)[None]
    for c, n in [(3, 13), (5, 2), (8, 6)]:
        expected = model({"context": fitted[:, :c], "candidates": fitted[:, c : c + n]})[0]
        assert_close(scorer.score(coloured[:c], coloured[c : c + n]).logits, expected)


def two_inputs(context, candidates, dtype="uint8"):
    """A user's model that gives a number for each candidate."""
    shapes = {"context": context, "candidates": candidates}
    inputs = {name: keras.Input(shape, dtype=dtype, name=name) for name, shape in shapes.items()}
    means = [
        ops.mean(ops.cast(x, "float32"), axis=tuple(range(2, len(x.shape))))
        for x in inputs.values()
    ]
    return keras.Model(inputs, means[1] - ops.mean(means[0], axis=1, keepdims=True))


@pytest.mark.parametrize(
    "context, dtype, trained_on, served",
    [
        ((None, 160, 160), "float32", None, ([8], 8)),
        ((None, 160, 160), "uint8", [3], ([3], None)),
        ((5, 32, 32), "uint8", None, ([5], 5)),
        ((None, 32, 32, 3), "float32", [8, 3], ([3, 8], None)),
        ((8, 32, 32), "float32", None, None),
        ((4, 32, 32), "uint8", None, None),
        ((8, 32, 16), "uint8", None, None),
        ((8, 32), "float32", None, None),
    ],
)
def test_which_models_are_solvers(context, dtype, trained_on, served):
    model = two_inputs(context, (None, *context[1:]), dtype)
    signature = Signature(model, trained_on=trained_on)
    found = (signature.intake.get("context_panels"), signature.inputs[0].shape[1])
    assert served == (found if signature.intake else None)


def test_a_card_cannot_promise_a_matrix_that_the_model_does_not_take(tmp_path):
    model = two_inputs((5, 8, 8), (None, 8, 8))
    with pytest.raises(UserError, match=r"takes contexts of \[5\] panels"):
        training.export.export_model(model, tmp_path, details={"context_panels": [3]})


def test_parity_is_checked_on_the_processor_at_every_context_length(tmp_path, monkeypatch):
    load_runtime, seen = parity.load_runtime, set()

    def watched(*arguments):
        runtime = load_runtime(*arguments)

        def call(inputs):
            device = eager.context().device_name
            seen.add((device[-5:], inputs["context"].shape[1], inputs["candidates"].shape[1]))
            return runtime(inputs)

        return call

    monkeypatch.setattr(parity, "load_runtime", watched)
    training.export.export_model(two_inputs((None, 8, 8), (None, 8, 8)), tmp_path)
    assert list(map(set, zip(*seen, strict=True))) == [{"CPU:0"}, {3, 5, 8}, {1, 3, 8, 11}]


def test_a_users_model_of_embeddings_named_context_and_candidates(tmp_path):
    folder = training.export.export_model(two_inputs((8, 5), (None, 5), "float32"), tmp_path)
    assert card_of(folder)["kind"] == "other"
    context, candidates = np.full((1, 8, 5), 0.25, "float32"), np.ones((1, 2, 5), "float32")
    assert run_onnx(folder, context=context, candidates=candidates).tolist() == [[0.75, 0.75]]


def test_gelu_and_normalization_into_a_folder_with_brackets(tmp_path):
    data = np.random.default_rng(0).normal(3, 2, size=(20, 200)).astype("float32")
    normalization = keras.layers.Normalization()
    normalization.adapt(data)
    model = keras.Sequential(
        [keras.Input((200,), name="x"), normalization, layers.MLP((4, 2), "gelu")]
    )
    folder = training.export.export_model(model, tmp_path / "a[1]/1")
    assert_close(run_onnx(folder, x=data), model(data))


PLUG_IN = """
import keras

@keras.saving.register_keras_serializable("doubling")
class Doubled(keras.layers.Layer):
    def call(self, x):
        return 2 * x

def student():
    x = keras.Input((6,), name="x")
    return keras.Model({"x": x}, keras.layers.Dense(1)(Doubled()(x)))
"""


def test_a_run_with_a_plug_ins_layer_is_exported_or_gets_one_line(tmp_path, monkeypatch):
    (tmp_path / "doubling.py").write_text(PLUG_IN)
    monkeypatch.syspath_prepend(tmp_path)
    import doubling

    task, folder = ToyTask(), RunFolder(tmp_path / "run")
    monkeypatch.setattr(task, "build_model", lambda start=None: doubling.student())
    config, registered = toy_config(model="doubling:student", steps=5), "doubling>Doubled"
    run(task, config, folder, export=False)
    del sys.modules["doubling"], keras.saving.get_custom_objects()[registered]
    np.save(folder.path / "trained_on.npy", [1])
    export = export_run(folder)
    assert run_onnx(export, x=np.ones((3, 6), "float32")).shape == (3, 1)
    assert "trained_on.npy" in card_of(export)["files"]

    del keras.saving.get_custom_objects()[registered]
    one_line = r"^[^\n]*cannot be rebuilt[^\n]*Doubled[^\n]*register[^\n]*$"
    with pytest.raises(UserError, match=one_line):
        export_run(folder)
    with pytest.raises(UserError, match=one_line):
        run(task, config, RunFolder(tmp_path / "unregistered"))
    del sys.modules["doubling"]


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


@pytest.mark.parametrize(
    "layer, shape",
    [
        (keras.layers.TimeDistributed(keras.layers.Conv1D(2, 2)), (None, 3, 3)),
        (keras.layers.Conv2D(4, 3, groups=2), (4, 4, 4)),
        (keras.layers.LSTM(2), (3, 3)),
    ],
    ids=["time-distributed", "grouped", "lstm"],
)
def test_keras_own_layers_convert_also_where_keras_sees_a_gpu(layer, shape, tmp_path):
    model = single(layer, shape)
    with patch("keras.src.backend.tensorflow.rnn._is_gpu_available", lambda: True):
        folder = training.export.export_model(model, tmp_path)
    x = np.random.default_rng(0).normal(size=(2, *(n or 7 for n in shape))).astype("float32")
    assert_close(run_onnx(folder, x=x), model(x))
    assert getattr(layer, "use_cudnn", "auto") == "auto"
