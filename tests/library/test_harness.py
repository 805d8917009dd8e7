"""Every public layer goes through all that a Keras user may do with it."""

import json

import keras
import numpy as np
import onnxruntime
import pytest
import tensorflow as tf

from keras_relational import layers
from tests.helpers import succeed
from tests.library.cases import CASES, assert_close, fit_changes_every_kernel, randomize
from training.export import export_model

every_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def test_every_public_layer_has_a_case():
    exported = {name for name, value in vars(layers).items() if isinstance(value, type)}
    assert exported == set(layers.__all__) == {case.cls.__name__ for case in CASES.values()}


@every_case
def test_config_round_trip(case):
    layer = case.layer(name="mine")
    stored = json.dumps(keras.saving.serialize_keras_object(layer))
    revived = keras.saving.deserialize_keras_object(json.loads(stored))
    assert type(revived) is case.cls
    assert set(case.settings) <= set(layer.get_config())
    assert json.dumps(revived.get_config()) == json.dumps(layer.get_config())
    original, copy = randomize(case.model(layer)), randomize(case.model(revived))
    assert_close(copy(case.data()), original(case.data()), 0)


@every_case
def test_build_alone_makes_every_weight(case):
    layer = case.layer()
    layer.build(case.pack([(None, *shape) for shape in case.shapes]))
    built = len(layer.weights)
    layer(case.data())
    assert len(layer.weights) == built == len(case.model().weights)


@every_case
def test_symbolic_and_eager_calls_agree(case):
    layer = case.layer()
    eager = keras.tree.flatten(layer(case.data()))
    symbolic = layer(
        keras.tree.map_structure(lambda x: keras.KerasTensor(x.shape, x.dtype), case.data())
    )
    assert [(x.shape, x.dtype) for x in keras.tree.flatten(symbolic)] == [
        (tuple(x.shape), x.dtype.name) for x in eager
    ]


@every_case
def test_one_xla_trace_serves_unknown_sizes(case):
    model = randomize(case.model())
    specs = case.pack([tf.TensorSpec((None, *shape), case.dtype) for shape in case.shapes])
    traced = tf.function(lambda x: model(x), input_signature=[specs], jit_compile=True)
    for batch, free in [(1, 2), (3, 5)]:
        assert_close(traced(case.data(batch, free)), model(case.data(batch, free)))


@every_case
@pytest.mark.parametrize("xla", [False, True], ids=["graph", "xla"])
def test_fit(case, xla):
    assert fit_changes_every_kernel(case, jit_compile=xla).jit_compile == xla


@every_case
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_mixed_precision(case, dtype):
    exact, layer = randomize(case.model()), case.layer(dtype=f"mixed_{dtype}")
    mixed = randomize(case.model(layer))
    with tf.GradientTape() as tape:
        outputs = keras.tree.flatten(mixed(case.data()))
    assert {x.dtype.name for x in outputs} == {dtype}
    assert {sublayer.compute_dtype for sublayer in layer._flatten_layers()} == {dtype}
    assert all(weight.dtype == "float32" for weight in layer.weights)
    assert_close(outputs, exact(case.data()), 0.05)
    if layer.weights:
        assert all(np.isfinite(g).all() for g in tape.gradient(outputs, layer.trainable_weights))


@every_case
def test_saved_model_and_onnx(case, tmp_path):
    model = randomize(case.model())
    folder = export_model(model, tmp_path / "1")
    saved = tf.saved_model.load(str(folder))
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    data = case.data(batch=7, free=6)
    feed = {f"x{index}": x for index, x in enumerate(keras.tree.flatten(data))}
    served = saved.signatures["serving_default"](**{k: tf.constant(x) for k, x in feed.items()})
    names = sorted(served)
    assert_close([served[name] for name in names], model(data))
    assert_close(session.run(names, feed), model(data))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    for name, case in CASES.items():
        model = randomize(case.model())
        model.save(folder / f"{name}.keras")
        np.savez(folder / f"{name}.npz", *keras.tree.flatten(model(case.data())))
    return folder


@pytest.mark.parametrize("backend", ["tensorflow", pytest.param("jax", marks=pytest.mark.slow)])
def test_reload_in_a_fresh_process(saved, backend):
    done = succeed("-m", "tests.library.fresh_process", saved, KERAS_BACKEND=backend)
    assert json.loads(done.stdout) == {"backend": backend, **dict.fromkeys(CASES, "ok")}
