"""Solvers for Raven's Progressive Matrices, built by name and size."""

import keras

from keras_relational.layers import checks
from keras_relational.models import comparator, logic_embedding, slots
from keras_relational.models.slots import latent

__all__ = ["NAMES", "SIZES", "SLOT_NAMES", "build"]

_BUILDERS = {"comparator": comparator.build, "len": logic_embedding.build}
#: The papers' models, which come in both `SIZES` and serve both families.
NAMES = tuple(_BUILDERS)
SIZES = ("compact", "paper")
#: The slot models, which are compact, and built for one family.
SLOT_NAMES = ("slots", "scale-free", "latent")


def build(
    name: str,
    size: str = "compact",
    *,
    rule_bits: int = 0,
    attribute_bits: int = 0,
    family: str = "pgm",
    explain: bool = False,
) -> keras.Model:
    """Builds an untrained solver.

    It takes `{"context": (batch, 8, 160, 160), "candidates": (batch, n, 160, 160)}`, uint8
    with 255 for white, and returns the candidates' logits `(batch, n)`. In inference no
    logit depends on another candidate.

    With a head, it returns a dict of `logits` and the heads' own logits: `rules`
    `(batch, rule_bits)` and `attributes` `(batch, 8 + n, attribute_bits)`.

    Args:
        name: `"comparator"` or `"len"`, from the papers; `"slots"`, `"scale-free"` or
            `"latent"`.
        size: `"compact"`, which learns on two processor cores, or `"paper"` for the papers'
            models.
        rule_bits: If not 0, the width of the head for the meta-target, or type loss:
            12 for PGM, 9 for RAVEN.
        attribute_bits: If not 0, the width of the head for each panel's attribute labels.
        family: The puzzles that a slot model is for: `"pgm"` or `"raven"`.
        explain: Whether `"slots"` or `"scale-free"` also returns what it found, as
            `docs/models.md` lists.

    Example:

    >>> build("len", size="compact").output_shape
    (None, None)
    """
    checks.one_of("name", name, (*NAMES, *SLOT_NAMES))
    checks.one_of("size", size, SIZES if name in NAMES else ("compact",))
    checks.one_of("family", family, ("pgm", "raven"))
    for setting, bits in (("rule_bits", rule_bits), ("attribute_bits", attribute_bits)):
        if bits != 0:
            checks.positive_int(setting, bits)
    if name in ("slots", "scale-free"):
        return slots.build(name, family, rule_bits, attribute_bits, explain)
    if explain:
        raise ValueError(f"Only 'slots' and 'scale-free' can explain. Received: name={name!r}")
    if name == "latent":
        return latent.build(family, rule_bits, attribute_bits)
    return _BUILDERS[name](size, rule_bits, attribute_bits)
