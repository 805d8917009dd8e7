"""Solvers for Raven's Progressive Matrices, and the comparators paper's other models."""

from collections.abc import Callable
from functools import partial
from inspect import signature

import keras

from keras_relational.layers import checks
from keras_relational.models import comparator, logic_embedding, slots
from keras_relational.models.baselines import (
    cnn_mlp,
    context_blind,
    lstm,
    mlrn,
    mlrn_p,
    mxgnet,
    resnet,
    wild_resnet,
    wren,
)
from keras_relational.models.pairs import PAIR_NAMES, build_pair_model
from keras_relational.models.sets import SET_NAMES, build_set_model
from keras_relational.models.slots import latent
from keras_relational.models.vae import build_vae, copy_encoder

__all__ = [
    "EIGHT_CANDIDATE_NAMES",
    "NAMES",
    "PAIR_NAMES",
    "SET_NAMES",
    "SIZES",
    "SLOT_NAMES",
    "build",
    "build_pair_model",
    "build_set_model",
    "build_vae",
    "copy_encoder",
]

_BUILDERS: dict[str, Callable[..., keras.Model]] = {
    "comparator": comparator.build,
    "len": logic_embedding.build,
    "wren": wren.build,
    "vae-wren": partial(wren.build, vae=True),
    "mlrn": mlrn.build,
    "mlrn-p": mlrn_p.build,
    "mxgnet": mxgnet.build,
    "t-len": partial(logic_embedding.build, two_streams=True),
    "cnn-mlp": cnn_mlp.build,
    "lstm": lstm.build,
    "resnet18": partial(resnet.build, "resnet18"),
    "resnet50": partial(resnet.build, "resnet50"),
    "wild-resnet": wild_resnet.build,
    "resnet-drt": partial(resnet.build, "resnet_drt"),
    "context-blind": context_blind.build,
}
#: The papers' models and baselines, in both `SIZES`. All but `resnet-drt` serve both families.
NAMES = tuple(_BUILDERS)
#: Those of `NAMES` whose design takes exactly 8 candidates, and sees them together.
EIGHT_CANDIDATE_NAMES = (
    "mxgnet",
    "cnn-mlp",
    "lstm",
    "resnet18",
    "resnet50",
    "resnet-drt",
    "context-blind",
)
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
    latents: int | None = None,
    projections: int | None = None,
    dense: bool = False,
) -> keras.Model:
    """Builds an untrained solver.

    It takes `{"context": (batch, 8, 160, 160), "candidates": (batch, n, 160, 160)}`, uint8
    with 255 for white, and returns the candidates' logits `(batch, n)`. In inference no
    logit depends on another candidate, except in `EIGHT_CANDIDATE_NAMES`.

    With a head, it returns a dict of `logits` and the heads' own logits: `rules`
    `(batch, rule_bits)` and `attributes` `(batch, 8 + n, attribute_bits)`. `"resnet-drt"`
    always returns a dict, with `layouts` `(batch, 7)`, the logits of RAVEN's layouts.

    Args:
        name: One of `NAMES` or `SLOT_NAMES`.
        size: `"compact"`, which learns on two processor cores, or `"paper"` for the papers'
            models.
        rule_bits: If not 0, the width of the head for the meta-target, or type loss:
            12 for PGM, 9 for RAVEN.
        attribute_bits: If not 0, the width of the head for each panel's attribute labels.
        family: The puzzles that a slot model is for: `"pgm"` or `"raven"`.
            `"resnet-drt"` needs `"raven"`.
        explain: Whether `"slots"` or `"scale-free"` also returns what it found, as
            `docs/models.md` lists.
        latents: The width of a panel's embedding, if not the usual one. It is for
            `"comparator"`, `"wren"`, `"vae-wren"`, `"mlrn"` and `"mlrn-p"`.
        projections: The number of first-level projections in `"comparator"`, likewise.
        dense: Whether compact `"comparator"` gives all comparisons to one dense network, as
            the paper does, and not each to a shared small one.

    Example:

    >>> build("len", size="compact").output_shape
    (None, None)
    """
    checks.one_of("name", name, (*NAMES, *SLOT_NAMES))
    checks.one_of("size", size, SIZES if name in NAMES else ("compact",))
    checks.one_of("family", family, ("pgm", "raven"))
    if name == "resnet-drt" and family != "raven":
        raise ValueError(
            "'resnet-drt' follows RAVEN's layouts, so it needs family='raven'. "
            f"Received: family={family!r}"
        )
    for setting, bits in (("rule_bits", rule_bits), ("attribute_bits", attribute_bits)):
        if bits != 0:
            checks.positive_int(setting, bits)
    options = {"latents": latents, "projections": projections, "dense": dense or None}
    given = {key: value for key, value in options.items() if value is not None}
    for key, value in given.items():
        if name not in NAMES or key not in signature(_BUILDERS[name]).parameters:
            raise ValueError(f"{name!r} has no `{key}` to set. Received: {key}={value!r}")
        if key != "dense":
            checks.positive_int(key, value)
    if name in ("slots", "scale-free"):
        return slots.build(name, family, rule_bits, attribute_bits, explain)
    if explain:
        raise ValueError(f"Only 'slots' and 'scale-free' can explain. Received: name={name!r}")
    if name == "latent":
        return latent.build(family, rule_bits, attribute_bits)
    return _BUILDERS[name](size, rule_bits, attribute_bits, **given)
