import keras
import numpy as np
import pytest

from keras_relational import models
from keras_relational.models.slots.pooling import ValueSets
from keras_relational.models.slots.verdict import Verdict
from tests.library.cases import assert_close
from training.data.opening import open_source

ALL = [(name, "pgm") for name in models.SLOT_NAMES] + [("slots", "raven")]


@pytest.mark.parametrize(
    "name, family", [ALL[-1], *(pytest.param(*key, marks=pytest.mark.slow) for key in ALL[:-1])]
)
def test_plain_fit_then_reload(name, family, tmp_path):
    keras.utils.set_random_seed(0)
    model = models.build(name, family=family)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(2e-3), loss, jit_compile=False)
    batch = open_source(family).take("train", range(2))
    losses = model.fit(batch.inputs, batch.labels["answers"], epochs=20, verbose=0).history["loss"]
    assert losses[-1] < 0.9 * losses[0]
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras", compile=False)
    assert_close(loaded(batch.inputs), model(batch.inputs), 0)


@pytest.mark.parametrize("name, family", ALL)
def test_candidates_stay_apart(name, family):
    keras.utils.set_random_seed(0)
    model = models.build(name, family=family)
    x = open_source(family).take("train", range(2)).inputs
    logits = model(x).numpy()
    fewer = model({**x, "candidates": x["candidates"][:, [5, 2, 2]]})
    assert np.abs(fewer - logits[:, [5, 2, 2]]).max() < np.ptp(logits, axis=1).max() / 100


@pytest.mark.parametrize(
    "name, settings, message",
    [
        ("slots", {"family": "sets"}, "family='sets'"),
        ("slots", {"rule_bits": 9}, "has 12 rule bits"),
        ("scale-free", {"family": "raven"}, "needs family='pgm'"),
        ("len", {"explain": True}, "has no `explain`"),
    ],
)
def test_what_does_not_go_together_is_refused(name, settings, message):
    with pytest.raises(ValueError, match=message):
        models.build(name, **settings)


def marked(family, slots, values, objects):
    """Returns the values that each attribute shows, for a reader that is sure of these objects."""
    logits = np.full((1, 1, slots, 1 + 3 * values), -30, "float32")
    for slot, properties in objects.items():
        logits[0, 0, slot, [0, *(1 + i * values + v for i, v in enumerate(properties))]] = 30
    sets = ValueSets(family)(logits).numpy()[0, 0]
    return [(np.flatnonzero(row > 0.4) - 2).tolist() for row in sets]


def test_pgms_objects_become_sets_of_values():
    found = marked("pgm", 15, 11, {0: (1, 4, 9), 7: (3, 4, 2), 9 + 5: (0, 0, 6)})
    assert found == [[1, 3], [4], [2, 9], [2], [0, 7], [5], [6]]


def test_ravens_positions_wrap_around_and_its_sizes_count_from_one():
    number, position, *rest = marked("raven", 23, 10, {5: (2, 0, 7), 13: (2, 0, 7)})
    assert (number, np.diff(position).tolist()) == ([2], [8, 1])
    assert rest == [[2], [1], [7], [0], [], [], [], []]


def test_the_score_is_the_log_chance_of_breaking_nothing_over_the_temperature():
    rng = np.random.default_rng(0)
    breaks = np.float32(rng.normal(scale=20, size=(3, 4, 7)))
    known = np.full((3, 12), 40, "float32")
    known[1, 8 + 2] = known[2, 5] = -40
    found = [np.zeros((3, 12, 15, 34), "float32"), known, np.zeros((3, 2, 7, 5), "float32"), breaks]
    layer = Verdict("pgm", explains=True)
    layer(found)
    layer.temperature.assign(2.0)
    expected = np.log(np.prod(1 / (1 + np.exp(np.float64(breaks))), axis=-1))
    assert_close(layer(found, training=True)["logits"], expected)
    expected[1, 2], expected[2] = -20, 0
    assert_close(layer(found)["logits"], expected / 2)
