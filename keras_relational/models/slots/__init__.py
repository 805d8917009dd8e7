"""The slot models: they read objects, pool them into sets of values, and compare those."""

from typing import Any

import keras
from keras import ops

from keras_relational.layers import RuleComparator, checks
from keras_relational.models.perception import puzzle_inputs, spread_biases
from keras_relational.models.slots.aligner import Aligner
from keras_relational.models.slots.families import FamilyLike, SlotFamily
from keras_relational.models.slots.pooling import ValueSets
from keras_relational.models.slots.readers import SlotReader
from keras_relational.models.slots.scale_free import ScaleFreeReader
from keras_relational.models.slots.verdict import Verdict


def _reader(name: str, family: SlotFamily) -> keras.layers.Layer:
    if name == "scale-free":
        return ScaleFreeReader(family, side=14, units=(96, 64), name="reader")
    return SlotReader(family, side=family.window_samples, units=(192, 128), name="reader")


def build(
    name: str,
    family: FamilyLike,
    rule_bits: int,
    attribute_bits: int,
    explain: bool = False,
    align: bool = False,
) -> keras.Model:
    """See `keras_relational.models.build`."""
    family = SlotFamily.of(family)
    if rule_bits not in (0, len(family.rule_bits)):
        rule = f"{family.name!r} has {len(family.rule_bits)} rule bits."
        raise checks.invalid(rule, rule_bits=rule_bits)
    inputs, panels = puzzle_inputs()
    if align:
        # `--init` lets a layer whose name ends in `_head` start afresh.
        pose, estimates = Aligner(name="pose_head")(inputs["context"])
        objects, familiar = _reader(name, family)(panels, pose=pose)
    else:
        objects, familiar = _reader(name, family)(panels)
    sets = ValueSets(family, name="sets")(objects)
    relations, breaks = RuleComparator(
        len(family.relations),
        value_units=32,
        units=64,
        columns="columns" in family.directions,
        absolute=name == "slots",
        bias_initializer=spread_biases(),
        name="reasoner",
    )([ops.reshape(sets[:, :8], (-1, 8, *sets.shape[2:])), sets[:, 8:]])
    findings = {"objects": objects, "known": familiar, "relations": relations, "breaks": breaks}
    verdict = Verdict(family, explain, name="verdict")(list(findings.values()))
    outputs = {"logits": verdict["logits"]}
    if rule_bits:
        outputs["rules"] = verdict["rules"]
    if attribute_bits:
        flat = keras.layers.Reshape((-1, sets.shape[2] * sets.shape[3]))(sets)
        outputs["attributes"] = keras.layers.Dense(attribute_bits, name="attribute_head")(flat)
    if align:
        outputs["poses"] = estimates
    if explain:
        outputs |= {**findings, "arrangement": verdict["arrangement"]}
    named = {key: keras.layers.Identity(name=key, autocast=False)(x) for key, x in outputs.items()}
    title = f"{name.replace('-', '_')}_{family.name}"
    return keras.Model(inputs, named if len(named) > 1 else named["logits"], name=title)


def verdict_of(model: keras.Model) -> Verdict | None:
    """Returns a slot model's last layer, or None for any other model."""
    return next((layer for layer in model.layers if isinstance(layer, Verdict)), None)


def aligner_of(model: keras.Model) -> Aligner | None:
    """Returns the layer that finds a puzzle's pose, if the model has one."""
    return next((layer for layer in model.layers if isinstance(layer, Aligner)), None)


def names_in(model: keras.Model) -> dict[str, Any] | None:
    """Returns the names along the axes of a model's explaining outputs, if it has such."""
    verdict = verdict_of(model)
    if verdict is None or not verdict.explains:
        return None
    family = verdict.family
    return {
        "family": family.name,
        "attributes": family.attributes,
        "directions": family.directions,
        "relations": family.relations,
    }
