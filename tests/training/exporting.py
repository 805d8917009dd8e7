"""Small models to export, and their cards."""

import json

import keras

from keras_relational import layers


def ranker(**settings):
    inputs = [keras.Input((5,), name="left"), keras.Input((5,), name="right")]
    return keras.Model(
        inputs, layers.LowDimComparator(3, combiner_units=(4, 1), **settings)(inputs)
    )


def card_of(folder):
    return json.loads((folder / "card.json").read_text())


def single(layer, shape, name="x", dtype="float32"):
    x = keras.Input(shape, name=name, dtype=dtype)
    return keras.Model(x, layer(x))
