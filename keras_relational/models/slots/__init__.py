"""The slot models: they read objects, pool them into sets of values, and compare those."""

from typing import Any

import keras
from keras import ops

from keras_relational.layers import RuleComparator
from keras_relational.models.perception import puzzle_inputs, spread_biases
from keras_relational.models.slots.families import FAMILIES
from keras_relational.models.slots.pooling import ValueSets
from keras_relational.models.slots.readers import SlotReader
from keras_relational.models.slots.scale_free import ScaleFreeReader
from keras_relational.models.slots.verdict import Verdict

#: The samples along each side of a slot's window.
_SIDES = {"raven": 22, "pgm": 30}


def build(
    name: str, family: str, rule_bits: int, attribute_bits: int, explain: bool = False
) -> keras.Model:
    """See `keras_relational.models.build`."""
    known = FAMILIES[family]
    if rule_bits not in (0, len(known.rule_bits)):
        raise ValueError(
            f"{family!r} has {len(known.rule_bits)} rule bits. Received: rule_bits={rule_bits}"
        )
    if name == "slots":
        reader = SlotReader(family, _SIDES[family], units=(192, 128), name="reader")
    else:
        reader = ScaleFreeReader(side=14, units=(96, 64), name="reader")
    inputs, panels = puzzle_inputs()
    objects, familiar = reader(panels)
    sets = ValueSets(family, name="sets")(objects)
    relations, breaks = RuleComparator(
        len(known.relations),
        value_units=32,
        units=64,
        columns=len(known.directions) > 1,
        absolute=name == "slots",
        bias_initializer=spread_biases(),
        name="reasoner",
    )([ops.reshape(sets[:, :8], (-1, 8, *sets.shape[2:])), sets[:, 8:]])
    found = {"objects": objects, "known": familiar, "relations": relations, "breaks": breaks}
    verdict = Verdict(family, explain, name="verdict")(list(found.values()))
    outputs = {"logits": verdict["logits"]}
    if rule_bits:
        outputs["rules"] = verdict["rules"]
    if attribute_bits:
        flat = keras.layers.Reshape((-1, sets.shape[2] * sets.shape[3]))(sets)
        outputs["attributes"] = keras.layers.Dense(attribute_bits, name="attribute_head")(flat)
    if explain:
        outputs |= {**found, "arrangement": verdict["arrangement"]}
    named = {key: keras.layers.Identity(name=key, autocast=False)(x) for key, x in outputs.items()}
    title = f"{name.replace('-', '_')}_{family}"
    return keras.Model(inputs, named if len(named) > 1 else named["logits"], name=title)


def verdict_of(model: keras.Model) -> Verdict | None:
    """Returns a slot model's last layer, or None for any other model."""
    return next((layer for layer in model.layers if isinstance(layer, Verdict)), None)


def names_in(model: keras.Model) -> dict[str, Any] | None:
    """Returns the names along the axes of a model's explaining outputs, if it has such."""
    verdict = verdict_of(model)
    if verdict is None or not verdict.explains:
        return None
    family = FAMILIES[verdict.family]
    return {
        "family": verdict.family,
        "attributes": family.attributes,
        "directions": family.directions,
        "relations": family.relations,
    }
