"""The solver `general`, which takes any shape of matrix and knows nothing of where shapes stand."""

from typing import Any

import keras

from keras_relational.models.general.deep_reader import DeepReader
from keras_relational.models.general.deep_reasoner import DeepReasoner
from keras_relational.models.general.reader import InkReader
from keras_relational.models.general.reasoner import GridReasoner
from keras_relational.models.general.solver import GeneralSolver
from keras_relational.models.perception import finish, score_each

#: The pixels along each side of a panel, in each size of the model.
SIDES = {"compact": 64, "medium": 80, "large": 80}
SIDE = SIDES["compact"]
#: The settings of the reader and of the reasoner in the two sizes that share the deep design.
_DEEP: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "medium": (
        {"filters": (16, 32, 48), "features": 48, "hidden": 128, "place_features": 8},
        {"spaces": 12, "width": 32},
    ),
    "large": ({}, {}),
}


def build(
    rule_bits: int = 0,
    attribute_bits: int = 0,
    colour: bool = False,
    size: str = "compact",
    **design: Any,
) -> keras.Model:
    """Builds the solver. `docs/general.md` describes its design.

    It takes uint8 `context` `(batch, c, side, side)` and `candidates` `(batch, n, side, side)`,
    with a last axis of RGB if `colour`. `c` is 3, 5 or 8. To mix those in one batch, pad the
    contexts at their end and give their true lengths as `context_count`, int32 `(batch,)`.
    `design` holds arguments of `DeepReasoner`, for the sizes that have one.
    """
    panels = (None, SIDES[size], SIDES[size], *([3] if colour else []))
    inputs = {
        "context": keras.Input(panels, dtype="uint8", name="context"),
        "candidates": keras.Input(panels, dtype="uint8", name="candidates"),
        "context_count": keras.Input((), dtype="int32", name="context_count", optional=True),
    }
    if size in _DEEP:
        outputs = _deep(size, inputs, rule_bits, attribute_bits, design)
    elif design:
        raise ValueError(f"`{min(design)}` needs size='medium' or 'large'. Received: size={size!r}")
    else:
        outputs = _compact(inputs, rule_bits, attribute_bits)
    return GeneralSolver(inputs, outputs, name="general")


def _deep(
    size: str, inputs: dict[str, Any], rule_bits: int, attribute_bits: int, design: dict[str, Any]
) -> Any:
    if rule_bits % 2:
        raise ValueError(
            f"The {size} `general` has a rule bit for each of two directions, so their number "
            f"must be even. Received: rule_bits={rule_bits}"
        )
    (reading, reasoning), (context, candidates, count) = _DEEP[size], inputs.values()
    described = DeepReader(name="reader", **reading)([context, candidates])
    reasoner = DeepReasoner(rules=rule_bits // 2, name="reasoner", **reasoning, **design)
    outputs = reasoner(*described, count)
    if attribute_bits:
        # Labels train the very numbers that are compared, so there is no head.
        features = keras.layers.Concatenate(axis=1, autocast=False)(described[0])
        outputs["attributes"] = features[:, :, :attribute_bits]
    return {key: keras.layers.Identity(name=key, autocast=False)(x) for key, x in outputs.items()}


def _compact(inputs: dict[str, Any], rule_bits: int, attribute_bits: int) -> Any:
    context, candidates, count = inputs.values()
    features, thumbnails = InkReader(name="reader")([context, candidates])
    relations = GridReasoner(name="reasoner")(features, thumbnails, count)
    logits, rules = score_each(relations, (64,), rule_bits)
    attributes = None
    if attribute_bits:
        every_panel = keras.layers.Concatenate(axis=1)(features)
        attributes = keras.layers.Dense(attribute_bits, name="attribute_head")(every_panel)
    return finish("general", inputs, logits, rules, attributes).output


def is_deep(model: keras.Model) -> bool:
    """Tells whether a model is a deep `general`, whose logits also say if a candidate fits."""
    return any(isinstance(layer, DeepReasoner) for layer in model.layers)
