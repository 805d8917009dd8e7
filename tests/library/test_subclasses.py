"""What `BaseLayer` does for its own layers leaves a user's subclass alone."""

import keras
import numpy as np
import pytest

from keras_relational import layers
from keras_relational.models.sets import SetAttention
from tests.library.cases import CASES, assert_close, randomize


class Scaled(layers.MLP):
    """Has annotations, arguments, sublayers and a config of its own."""

    factor: float
    calls: int
    note: str = "no argument"

    def __init__(self, factor, **kwargs):
        super().__init__(**kwargs)
        self.factor = factor
        self._norm = keras.layers.LayerNormalization()
        self._sublayer = keras.layers.Dense(2)

    def build(self, input_shape):
        super().build(input_shape)
        for layer in (self._norm, self._sublayer):
            layer.build((None, 2))

    def call(self, inputs):
        return self.factor * self._sublayer(self._norm(super().call(inputs)))

    def get_config(self):
        return {**super().get_config(), "factor": self.factor}


def test_a_subclass_with_its_own_config_is_saved_and_cloned(tmp_path):
    layer, x = Scaled(3.0, units=(4, 2), normalization="layer"), np.eye(5, dtype="float32")
    model = randomize(keras.Sequential([keras.Input((5,)), layer]))
    assert not {"calls", "note"} & set(layer.get_config())
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras", {"Scaled": Scaled})
    assert_close(loaded(x), model(x), 0)
    assert_close(randomize(keras.models.clone_model(model))(x), model(x), 0)


@pytest.mark.parametrize("name", CASES)
def test_a_subclass_that_only_annotates_keeps_its_parents_config(name):
    case = CASES[name]
    annotations = {"__annotations__": {"units": int, "extra": int}, "extra": 1}
    layer = type("Annotated", (case.cls,), annotations)(**case.settings, name=name)
    clone = type(layer).from_config(layer.get_config())
    assert clone.get_config() == case.layer(name=name).get_config()


@pytest.mark.parametrize(
    "args, kwargs", [((8,), {}), ((8, 2, True, 1), {}), ((8, 2), {"units": 4})]
)
def test_annotated_arguments_are_given_once_each(args, kwargs):
    with pytest.raises(TypeError, match=r"SetAttention takes \['units', 'heads', 'pool'\]"):
        SetAttention(*args, **kwargs)
