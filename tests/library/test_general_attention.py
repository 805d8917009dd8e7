"""The part of `general` that lets a panel see the context."""

import numpy as np
from scipy.special import softmax

from keras_relational.models.general.reader import ContextAttention
from tests.library.cases import assert_close

PLACES = np.random.default_rng(0).normal(size=(1, 10, 4, 4, 6)).astype("float32")


def trained():
    layer, rng = ContextAttention(heads=2, sharpness=3.0), np.random.default_rng(1)
    layer.build(PLACES.shape)
    layer.set_weights([rng.normal(size=x.shape) / 2 for x in layer.weights])
    return layer


def unit(x):
    return x / np.sqrt((x**2).sum(-1, keepdims=True) + 1e-4)


def test_a_place_follows_the_formula():
    layer, places = trained(), unit(PLACES[0]) * 6**0.5
    parts = (layer.query, layer.key, layer.value, layer.of_alike, layer.of_mean)
    query, key, value, of_alike, of_mean = (np.array(x.kernel) for x in parts)
    regions = places[:8].reshape(8, 2, 2, 2, 2, 6).mean(axis=(2, 4)).reshape(8, 4, 6)
    tags = np.array(layer.cell).reshape(8, 1, 6) + np.array(layer.region).reshape(4, 6)
    keys, values = regions.reshape(32, 6) @ key, (regions + tags).reshape(32, 6) @ value
    own = places[9, 1, 2] @ query
    heads = (slice(0, 3), slice(3, 6))
    alike = np.concatenate(
        [softmax(3 * unit(keys[:, x]) @ unit(own[x])) @ values[:, x] for x in heads]
    )
    expected = PLACES[0, 9, 1, 2] + alike @ of_alike + places[:8, 1, 2].mean(0) @ of_mean
    assert_close(layer(PLACES)[0, 9, 1, 2], expected)


def test_a_candidate_is_read_as_its_twin_in_the_context_whatever_the_others_are():
    layer, changed = trained(), PLACES.copy()
    changed[0, 8] = PLACES[0, 3]
    before, after = np.array(layer(PLACES)), np.array(layer(changed))
    assert_close(after[0, 8], after[0, 3])
    assert_close(np.delete(after, 8, axis=1), np.delete(before, 8, axis=1))


def test_a_single_panel_is_its_own_context():
    layer, panel = trained(), PLACES[:, :1]
    assert_close(layer(panel), layer(np.repeat(panel, 8, axis=1))[:, :1])


def test_a_new_layer_changes_nothing():
    assert_close(ContextAttention(heads=2)(PLACES), PLACES)
