"""`model.quantize` rounds a user's own dense layers, and leaves ours as they are."""

import keras
import numpy as np
import pytest

from keras_relational import layers
from serving import model_folder
from tests.library.cases import CASES, assert_close
from training.data.opening import open_source

pytestmark = pytest.mark.filterwarnings("ignore:.*quantiz")


def test_a_small_difference_of_large_values_survives_and_so_does_saving(tmp_path):
    keras.utils.set_random_seed(0)
    inputs = [keras.Input((3,)), keras.Input((3,))]
    compared = layers.LowDimComparator(combiner_units=(8, 8))(inputs)
    model = keras.Model(inputs, keras.layers.Dense(2, name="mine")(compared))
    pair = list(np.random.default_rng(0).uniform(1000, 1001, (2, 50, 3)).astype("float32"))
    expected = model(pair)
    model.quantize("int8")
    assert model.get_layer("mine").quantization_mode == "int8"
    assert_close(model(pair), expected, 0.02)
    model.save(tmp_path / "model.keras")
    assert_close(keras.saving.load_model(tmp_path / "model.keras")(pair), model(pair), 0)


def test_no_weight_of_any_of_our_layers_is_rounded():
    for name, case in CASES.items():
        model = case.model()
        before = model.get_weights()
        model.quantize("int8")
        np.testing.assert_equal(model.get_weights(), before, err_msg=name)


def test_a_shipped_solver_gives_the_same_logits():
    model = keras.saving.load_model(model_folder.find("pgm") / "model.keras", compile=False)
    puzzles = open_source("pgm").take("test", range(4)).inputs
    expected = model(puzzles)["logits"]
    model.quantize("int8")
    assert_close(model(puzzles)["logits"], expected, 0)
