"""A saved model depends on nothing outside its file."""

import sys
from dataclasses import replace

import keras
import numpy as np
import pytest

from keras_relational import layers, models
from keras_relational.layers.base import BaseLayer
from keras_relational.models import slots
from keras_relational.models.general import SetHeads
from keras_relational.models.slots import families
from tests.helpers import panels
from tests.library.cases import CASES, assert_close

#: The numbers at module level that name a place, or count what the code itself spells out.
STRUCTURAL = {
    *("PROPERTIES", "_CELLS", "_MOMENTS", "_HIGHER_MOMENTS"),
    *("_FIT", "_PRESENCE", "_AREA", "_STRANGENESS", "_TYPE"),
    *("_SIZE", "_SHAPE_GREY", "_LINE_GREY", "_LINE_PRESENCE"),
    *("READINGS", "_EMPTY", "_VIEWS", "VIEWS", "_READINGS", "_FARTHEST"),
    *("_FIRST_CELLS", "_SECOND_CELLS", "_PAIR_READINGS"),
}
PUZZLE = {"context": panels()[None, :8], "candidates": panels()[None, 8:11]}


def is_a_quantity(value):
    if isinstance(value, tuple):
        return bool(value) and all(map(is_a_quantity, value))
    return type(value) in (int, float) and value != 0


def doubled(value):
    return tuple(map(doubled, value)) if isinstance(value, tuple) else 2 * value


def change_every_default(monkeypatch):
    """Acts as a later release that has retuned every number, and forgotten both families."""
    for module in [x for name, x in sys.modules.items() if name.startswith("keras_relational.")]:
        for name, value in list(vars(module).items()):
            if type(value) in (int, float, np.ndarray) and name not in STRUCTURAL:
                monkeypatch.setattr(module, name, 2 * value)
            elif isinstance(value, type) and value.__module__ == module.__name__:
                defaults = getattr(vars(value).get("__init__"), "__kwdefaults__", None) or {}
                for key in [key for key in defaults if is_a_quantity(defaults[key])]:
                    monkeypatch.setitem(defaults, key, doubled(defaults[key]))
                for key in vars(value).get("__annotations__", ()):
                    if issubclass(value, BaseLayer) and is_a_quantity(vars(value).get(key)):
                        monkeypatch.setattr(value, key, doubled(vars(value)[key]))
    for name in list(families.FAMILIES):
        monkeypatch.delitem(families.FAMILIES, name)


def solver(name, family):
    return lambda: (models.build(name, family=family, explain=True), PUZZLE)


def layer(name):
    return lambda: (CASES[name].model(), CASES[name].data())


MAKERS = {
    "slots": solver("slots", "raven"),
    "scale-free": solver("scale-free", "pgm"),
    "general": lambda: (models.build("general"), {k: x[..., :80, :80] for k, x in PUZZLE.items()}),
    "moments": layer("moments"),
    "magnitudes": layer("encoder_magnitudes"),
    "attention": layer("attention"),
}


@pytest.mark.parametrize("name", MAKERS)
def test_a_saved_model_outlives_its_defaults(name, tmp_path, monkeypatch):
    model, inputs = MAKERS[name]()
    model.save(tmp_path / "model.keras")
    # The call in training moves the running statistics, which the second call then reads.
    expected = [model(inputs, training=True), model(inputs)]
    change_every_default(monkeypatch)
    assert layers.RuleComparator(3).reach == 4 and SetHeads().regions == 8
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert_close([loaded(inputs, training=True), loaded(inputs)], expected, 0)


def test_a_family_of_ones_own_needs_only_its_description(tmp_path):
    corners = replace(
        families.PGM,
        name="corners",
        windows=families.grid((40, 120), 80),
        lines=0,
        components=((0, 4),),
        grids=(((0, 4),),),
        attributes=(families.PGM.attributes[0][:5],),
    )
    model = slots.build("slots", corners, rule_bits=0, attribute_bits=0, explain=True)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert slots.verdict_of(loaded).family == corners
    assert loaded(PUZZLE)["breaks"].shape == (1, 3, 5)
