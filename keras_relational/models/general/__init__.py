"""The solver `general`, which takes any shape of matrix and knows nothing of where shapes stand."""

import keras

from keras_relational.models.general.reader import InkReader
from keras_relational.models.general.reasoner import GridReasoner
from keras_relational.models.general.solver import GeneralSolver
from keras_relational.models.perception import finish, score_each

#: The pixels along each side of a panel.
SIDE = 64


def build(rule_bits: int = 0, attribute_bits: int = 0, colour: bool = False) -> keras.Model:
    """Builds the solver. `docs/general.md` describes its design.

    It takes uint8 `context` `(batch, c, 64, 64)` and `candidates` `(batch, n, 64, 64)`, with a
    last axis of RGB if `colour`. `c` is 3, 5 or 8. To mix those in one batch, pad the contexts
    at their end and give their true lengths as `context_count`, int32 `(batch,)`.
    """
    panels = (None, SIDE, SIDE, 3) if colour else (None, SIDE, SIDE)
    context = keras.Input(panels, dtype="uint8", name="context")
    candidates = keras.Input(panels, dtype="uint8", name="candidates")
    count = keras.Input((), dtype="int32", name="context_count", optional=True)

    features, thumbnails = InkReader(name="reader")([context, candidates])
    relations = GridReasoner(name="reasoner")(features, thumbnails, count)
    logits, rules = score_each(relations, (64,), rule_bits)
    attributes = None
    if attribute_bits:
        every_panel = keras.layers.Concatenate(axis=1)(features)
        attributes = keras.layers.Dense(attribute_bits, name="attribute_head")(every_panel)
    inputs = {"context": context, "candidates": candidates, "context_count": count}
    outputs = finish("general", inputs, logits, rules, attributes).output
    return GeneralSolver(inputs, outputs, name="general")
