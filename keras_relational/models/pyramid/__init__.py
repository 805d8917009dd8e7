"""A solver for rules along rows that is told no layout, and learns quickly from answers alone."""

import keras

from keras_relational.models.perception import perceive
from keras_relational.models.pyramid.judge import RowJudge
from keras_relational.models.pyramid.reader import PyramidReader


def build(rule_bits: int, attribute_bits: int) -> keras.Model:
    """See `keras_relational.models.build`."""
    if rule_bits:
        raise ValueError(f"'pyramid' has no head for rules. Received: rule_bits={rule_bits}")
    panels = perceive(PyramidReader(name="reader"), attribute_bits)
    logits = RowJudge(name="reasoner")([panels.context, panels.candidates])
    return panels.finish("pyramid", logits, None)
