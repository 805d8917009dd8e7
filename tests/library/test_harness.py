"""Every public layer goes through all that a Keras user may do with it.

Tracing, compiling and exporting cost much the same for one small layer as for many, so those
checks share one model that holds many cases side by side.
"""

import json
from functools import cache

import keras
import numpy as np
import onnxruntime
import pytest
import tensorflow as tf

from keras_relational import layers
from tests.library.cases import CASES, assert_close, randomize
from training.export import export_model

every_case = pytest.mark.parametrize("name", CASES)
#: These take the longest to trace. In the quick suite, whole solvers stand in for them.
FOR_PUZZLES = [name for name, case in CASES.items() if case.for_puzzles]
FOR_ANY_MODEL = [name for name in CASES if name not in FOR_PUZZLES]
both_groups = pytest.mark.parametrize(
    "names",
    [FOR_ANY_MODEL, pytest.param(FOR_PUZZLES, marks=pytest.mark.slow)],
    ids=["for any model", "for puzzles"],
)


@cache
def subject(name):
    """Returns a case's layer, the model around it, and that model's outputs."""
    layer = CASES[name].layer(name=name)
    model = randomize(CASES[name].model(layer))
    return layer, model, model(CASES[name].data())


def as_it_is(name, inputs):
    case = CASES[name]
    if case.masked:
        inputs = [keras.layers.Masking()(x) for x in inputs]
    return subject(name)[0](case.pack(inputs))


def side_by_side(names, call=as_it_is):
    """Makes one model of these cases, from `call(name, inputs)`. Its tensors are `NAME_INDEX`."""
    inputs, outputs = {}, {}
    for name in names:
        case = CASES[name]
        own = {
            f"{name}_{index}": keras.Input(shape, dtype=case.dtype, name=f"{name}_{index}")
            for index, shape in enumerate(case.shapes)
        }
        inputs |= own
        results = keras.tree.flatten(call(name, list(own.values())))
        outputs |= {f"{name}_out{index}": result for index, result in enumerate(results)}
    return keras.Model(inputs, outputs)


def feed(names, batch, free):
    return {
        f"{name}_{index}": array
        for name in names
        for index, array in enumerate(keras.tree.flatten(CASES[name].data(batch, free)))
    }


def assert_all_close(found, expected):
    assert set(found) == set(expected)
    for key in expected:
        try:
            assert_close(found[key], expected[key])
        except AssertionError as error:
            raise AssertionError(f"{key} differs") from error


def test_every_public_layer_has_a_case():
    exported = {name for name, value in vars(layers).items() if isinstance(value, type)}
    assert exported == set(layers.__all__) == {case.cls.__name__ for case in CASES.values()}


@every_case
def test_config_round_trip(name):
    case, (layer, _, expected) = CASES[name], subject(name)
    stored = json.dumps(keras.saving.serialize_keras_object(layer))
    revived = keras.saving.deserialize_keras_object(json.loads(stored))
    assert type(revived) is case.cls
    assert set(case.settings) <= set(layer.get_config())
    assert json.dumps(revived.get_config()) == json.dumps(layer.get_config())
    assert_close(randomize(case.model(revived))(case.data()), expected, 0)


@every_case
def test_build_alone_makes_every_weight_and_symbolic_and_eager_calls_agree(name):
    case = CASES[name]
    layer, data = case.layer(), case.data()
    layer.build(case.pack([(None, *shape) for shape in case.shapes]))
    built = len(layer.weights)
    eager = keras.tree.flatten(layer(data))
    assert len(layer.weights) == built == len(subject(name)[1].weights)
    symbolic = layer(keras.tree.map_structure(lambda x: keras.KerasTensor(x.shape, x.dtype), data))
    assert [(x.shape, x.dtype) for x in keras.tree.flatten(symbolic)] == [
        (tuple(x.shape), x.dtype.name) for x in eager
    ]


@every_case
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_mixed_precision(name, dtype):
    layer = CASES[name].layer(dtype=f"mixed_{dtype}")
    mixed = randomize(CASES[name].model(layer))
    with tf.GradientTape() as tape:
        outputs = keras.tree.flatten(mixed(CASES[name].data()))
    assert {x.dtype.name for x in outputs} == {dtype}
    assert {sublayer.compute_dtype for sublayer in layer._flatten_layers()} == {dtype}
    assert all(weight.dtype == "float32" for weight in layer.weights)
    assert_close(outputs, subject(name)[2], 0.05)
    if layer.weights:
        assert all(np.isfinite(g).all() for g in tape.gradient(outputs, layer.trainable_weights))


@both_groups
def test_one_trace_serves_unknown_sizes_with_and_without_xla(names):
    together = side_by_side(names)
    specs = {key: tf.TensorSpec(x.shape, x.dtype) for key, x in together.input.items()}
    traced = tf.function(lambda x: together(x), input_signature=[specs], autograph=False)
    compiled = tf.function(traced, input_signature=[specs], jit_compile=True, autograph=False)
    assert_all_close(traced(feed(names, 1, 2)), together(feed(names, 1, 2)))
    assert_all_close(compiled(feed(names, 3, 5)), together(feed(names, 3, 5)))


def behind_weights(name, inputs):
    """Puts weights before the layer, so that gradients have to pass through it."""
    case = CASES[name]
    if case.dtype != "uint8":
        activation = "sigmoid" if case.sets else None
        inputs = [keras.layers.Dense(x.shape[-1], activation, use_bias=False)(x) for x in inputs]
    return case.model()(case.pack(inputs))


@both_groups
@pytest.mark.parametrize("xla", [False, True], ids=["graph", "xla"])
def test_fit_changes_every_kernel(names, xla):
    keras.utils.set_random_seed(0)
    model, x = side_by_side(names, behind_weights), feed(names, 4, 3)
    kernels = [weight for weight in model.trainable_weights if "kernel" in weight.name]
    before = [np.array(kernel.numpy()) for kernel in kernels]
    targets = {key: np.full(y.shape, 3, "float32") for key, y in model(x).items()}
    model.compile(keras.optimizers.SGD(0.01), dict.fromkeys(targets, "mse"), jit_compile=xla)
    assert np.isfinite(model.fit(x, targets, batch_size=4, verbose=0).history["loss"]).all()
    assert model.jit_compile == xla
    assert [b.path for a, b in zip(before, kernels, strict=True) if (a == b.numpy()).all()] == []


@both_groups
def test_every_format_of_an_export(names, tmp_path):
    together = side_by_side(names)
    folder, inputs = export_model(together, tmp_path / "1"), feed(names, 7, 6)
    expected = together(inputs)
    assert_all_close(keras.saving.load_model(folder / "model.keras")(inputs), expected)
    saved = tf.saved_model.load(str(folder))
    tensors = {key: tf.constant(x) for key, x in inputs.items()}
    assert_all_close(saved.signatures["serving_default"](**tensors), expected)
    results = onnxruntime.InferenceSession(folder / "model.onnx").run(list(expected), inputs)
    assert_all_close(dict(zip(expected, results, strict=True)), expected)
