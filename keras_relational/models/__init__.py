"""Solvers for Raven's Progressive Matrices, built by name and size."""

import keras

from keras_relational.layers import checks
from keras_relational.models import comparator, logic_embedding

__all__ = ["NAMES", "SIZES", "build"]

_BUILDERS = {"comparator": comparator.build, "len": logic_embedding.build}
NAMES = tuple(_BUILDERS)
SIZES = ("compact", "paper")


def build(
    name: str, size: str = "compact", *, rule_bits: int = 0, attribute_bits: int = 0
) -> keras.Model:
    """Builds an untrained solver.

    It takes `{"context": (batch, 8, 160, 160), "candidates": (batch, n, 160, 160)}`, uint8
    with 255 for white, and returns the candidates' logits `(batch, n)`. In inference no
    logit depends on another candidate.

    With a head, it returns a dict of `logits` and the heads' own logits: `rules`
    `(batch, rule_bits)` and `attributes` `(batch, 8 + n, attribute_bits)`.

    Args:
        name: `"comparator"` or `"len"`.
        size: `"paper"`, or `"compact"`, which learns on two processor cores.
        rule_bits: If not 0, the width of the head for the meta-target, or type loss:
            12 for PGM, 9 for RAVEN.
        attribute_bits: If not 0, the width of the head for each panel's attribute labels.

    Example:

    >>> build("len", size="compact").output_shape
    (None, None)
    """
    checks.one_of("name", name, NAMES)
    checks.one_of("size", size, SIZES)
    for setting, bits in (("rule_bits", rule_bits), ("attribute_bits", attribute_bits)):
        if bits != 0:
            checks.positive_int(setting, bits)
    return _BUILDERS[name](size, rule_bits, attribute_bits)
