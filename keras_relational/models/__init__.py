"""Solvers for Raven's Progressive Matrices, and the comparators paper's other models."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import keras

from keras_relational.layers import checks
from keras_relational.models import (
    comparator,
    general,
    logic_embedding,
    slots,
    stored,  # noqa: F401
)
from keras_relational.models.baselines import mxgnet, relation_networks, stacking
from keras_relational.models.pairs import PAIR_NAMES, build_pair_model
from keras_relational.models.presets import from_preset
from keras_relational.models.sets import SET_NAMES, build_set_model
from keras_relational.models.slots.families import FAMILIES
from keras_relational.models.vae import build_vae, copy_encoder

__all__ = [
    "EIGHT_CANDIDATE_NAMES",
    "GENERAL_SIDE",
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
    "from_preset",
]

SIZES = ("compact", "paper")


@dataclass(frozen=True)
class ModelSpec:
    """One solver. The lists of names, and every check of `build`, derive from these.

    Attributes:
        builder: Is given `rule_bits` and `attribute_bits`, and what else it `takes`, by name.
        group: `"papers"` for the models of `NAMES` and `"slots"` for those of `SLOT_NAMES`.
            A model of any other group is in neither list.
        sizes: Those of `SIZES` in which it comes.
        families: The only families that it serves, or None if it serves all.
        eight_candidates: Whether it takes exactly 8 candidates, and sees them together.
    """

    builder: Callable[..., keras.Model]
    group: str = "papers"
    sizes: tuple[str, ...] = SIZES
    families: tuple[str, ...] | None = None
    eight_candidates: bool = False

    @property
    def takes(self) -> set[str]:
        """The builder's arguments, less those that a `partial` has set."""
        return {*inspect.signature(self.builder).parameters} - {
            *getattr(self.builder, "keywords", ())
        }


_slot_model = partial(ModelSpec, group="slots", sizes=("compact",))

#: Every solver by its name. A new one is a module and a line here.
SPECS = {
    "comparator": ModelSpec(comparator.build),
    "len": ModelSpec(logic_embedding.build),
    "wren": ModelSpec(relation_networks.wren),
    "vae-wren": ModelSpec(partial(relation_networks.wren, vae=True)),
    "mlrn": ModelSpec(relation_networks.mlrn),
    "mlrn-p": ModelSpec(relation_networks.mlrn_p),
    "mxgnet": ModelSpec(mxgnet.build, eight_candidates=True),
    "t-len": ModelSpec(partial(logic_embedding.build, two_streams=True)),
    "cnn-mlp": ModelSpec(stacking.cnn_mlp, eight_candidates=True),
    "lstm": ModelSpec(stacking.lstm, eight_candidates=True),
    "resnet18": ModelSpec(partial(stacking.resnet, "resnet18"), eight_candidates=True),
    "resnet50": ModelSpec(partial(stacking.resnet, "resnet50"), eight_candidates=True),
    "wild-resnet": ModelSpec(stacking.wild_resnet),
    "resnet-drt": ModelSpec(
        partial(stacking.resnet, "resnet_drt"), families=("raven",), eight_candidates=True
    ),
    "context-blind": ModelSpec(stacking.context_blind, eight_candidates=True),
    "slots": _slot_model(partial(slots.build, "slots")),
    "scale-free": _slot_model(partial(slots.build, "scale-free", align=False), families=("pgm",)),
    "general": ModelSpec(general.build, group="general", sizes=tuple(general.SIZES)),
}
#: The papers' models and baselines, in both `SIZES`. All but `resnet-drt` serve both families.
NAMES = tuple(name for name, spec in SPECS.items() if spec.group == "papers")
#: Those of `NAMES` whose design takes exactly 8 candidates, and sees them together.
EIGHT_CANDIDATE_NAMES = tuple(name for name, spec in SPECS.items() if spec.eight_candidates)
#: The slot models, which are compact, and built for one family.
SLOT_NAMES = tuple(name for name, spec in SPECS.items() if spec.group == "slots")
#: The pixels along each side of the panels that `"general"` takes.
GENERAL_SIDE = general.SIDE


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
    colour: bool = False,
    align: bool = False,
    attributes: Sequence[str] = (),
    relations: Sequence[str] = (),
    bins: int | None = None,
    projection_dim: int | None = None,
    fit: bool = False,
) -> keras.Model:
    """Builds an untrained solver.

    It takes `{"context": (batch, 8, 160, 160), "candidates": (batch, n, 160, 160)}`, uint8
    with 255 for white, and returns the candidates' logits `(batch, n)`. In inference no
    logit depends on another candidate, except in `EIGHT_CANDIDATE_NAMES`.

    `"general"` takes panels of `GENERAL_SIDE` pixels, and a context of 3, 5 or 8 of them. A
    batch that mixes those is padded, and has their numbers as `"context_count"` `(batch,)`.

    With a head, it returns a dict of `logits` and the heads' own logits: `rules`
    `(batch, rule_bits)` and `attributes` `(batch, 8 + n, attribute_bits)`. `"resnet-drt"`
    always returns a dict, with `layouts` `(batch, 7)`, the logits of RAVEN's layouts.

    Args:
        name: One of `NAMES` or `SLOT_NAMES`, or `"general"`.
        size: `"compact"`, which learns on two processor cores, or `"paper"` for the papers'
            models. `"general"` also comes in `"medium"` and `"large"`.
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
        colour: Whether `"general"` takes panels with a last axis of RGB.
        align: Whether `"slots"` first finds how the panels are moved, scaled and tinted. It
            learns that only from a loss on the output `poses`, as `docs/models.md` describes.
        attributes: Names for the heads of `"general"`. It then also returns `relations`
            `(batch, n, 2, attributes, relations)`, the logits that each rule holds with each
            candidate, along rows and then down columns. If one is `"orientation"`, the model also
            measures how parts turn.
        relations: With `attributes`, the names of the relations that its heads tell apart.
        bins: The bins along each dimension of its histograms, if not 20. With 0 it has none.
        projection_dim: The dimensions that each of its heads projects a place onto, if not 1.
        fit: Whether `"general"` also returns `fit` `(batch, n)`, the logit that a candidate is
            right, whatever the others are, and `breaks` `(batch, n, attributes)`, that it is wrong
            in an attribute. `attribute_bits` then adds two outputs that only training reads.

    Example:

    >>> build("len", size="compact").output_shape
    (None, None)
    """
    spec = SPECS[checks.one_of("name", name, tuple(SPECS))]
    checks.one_of("size", size, spec.sizes)
    checks.one_of("family", family, tuple(FAMILIES))
    if spec.families and family not in spec.families:
        needed = " or ".join(f"family={served!r}" for served in spec.families)
        raise checks.invalid(f"{name!r} needs {needed}.", family=family)
    heads = {"rule_bits": rule_bits, "attribute_bits": attribute_bits}
    for key, bits in heads.items():
        if bits != 0:
            checks.positive_int(key, bits)

    switches = {"dense": dense, "explain": explain, "colour": colour, "align": align, "fit": fit}
    widths = {"latents": latents, "projections": projections, "projection_dim": projection_dim}
    options: dict[str, object] = {
        key: checks.positive_int(key, x) for key, x in widths.items() if x is not None
    }
    options |= {key: True for key, on in switches.items() if on}
    names = {"attributes": attributes, "relations": relations}
    options |= {key: tuple(x) for key, x in names.items() if x}
    if bins is not None:
        options["bins"] = bins
    for key, value in options.items():
        if key not in spec.takes:
            others = ", ".join(repr(other) for other in SPECS if key in SPECS[other].takes)
            rule = f"{name!r} has no `{key}` to set; it is for {others}."
            raise checks.invalid(rule, **{key: value})
    context = {key: x for key, x in {"size": size, "family": family}.items() if key in spec.takes}
    return spec.builder(**heads, **context, **options)
