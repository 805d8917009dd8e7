"""The solver `general`, which takes any shape of matrix and knows nothing of where shapes stand."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
from keras import ops

from keras_relational.layers import checks
from keras_relational.models.general.grid import FullGrid, GeneralSolver
from keras_relational.models.general.heads import PairHead, SetHeads
from keras_relational.models.general.judge import RuleJudge
from keras_relational.models.general.reader import PlaceReader
from keras_relational.models.general.turns import PartTurns, RingTurns, TurnedViews

#: The pixels along each side of a panel.
SIDE = 80
_MOST_BINS = 1024


class Size(NamedTuple):
    """The widths, the numbers of layers and the silhouette's resolution."""

    filters: tuple[int, int]
    blocks: int
    features: int
    heads: int
    evidence: int
    hidden: int
    silhouette: int
    attention: int = 0
    judge_depth: int = 1


SIZES = {
    "compact": Size(
        (32, 48), blocks=1, features=96, heads=10, evidence=32, hidden=96, silhouette=0
    ),
    "medium": Size(
        (32, 64), blocks=2, features=128, heads=16, evidence=32, hidden=128, silhouette=12
    ),
    "large": Size(
        (64, 128),
        blocks=4,
        features=256,
        heads=32,
        evidence=64,
        hidden=192,
        silhouette=20,
        attention=2,
        judge_depth=2,
    ),
}


def build(
    rule_bits: int = 0,
    attribute_bits: int = 0,
    colour: bool = False,
    size: str = "compact",
    attributes: Sequence[str] = (),
    relations: Sequence[str] = (),
    bins: int = 20,
    projection_dim: int = 1,
    fit: bool = False,
) -> keras.Model:
    """See `keras_relational.models.build`. `docs/general.md` describes the design."""
    if bool(attributes) != bool(relations):
        rule = "Heads are named by both `attributes` and `relations`."
        raise checks.invalid(rule, attributes=attributes, relations=relations)
    if bins**projection_dim > _MOST_BINS:
        rule = f"`bins` to the power of `projection_dim` must be at most {_MOST_BINS}."
        raise checks.invalid(rule, bins=bins, projection_dim=projection_dim)
    shape, own = (None, SIDE, SIDE, *([3] if colour else [])), SIZES[size]
    inputs = {
        "context": keras.Input(shape, dtype="uint8", name="context"),
        "candidates": keras.Input(shape, dtype="uint8", name="candidates"),
        "context_count": keras.Input((), dtype="int32", name="context_count", optional=True),
    }
    names = len(attributes) or 1
    heads = names * max(own.heads // names, 1)  # equally many for each name
    panels = FullGrid(name="grid")(list(inputs.values()))
    reader = PlaceReader(
        own.filters, own.blocks, own.features, attention=own.attention, name="reader"
    )
    places, ink = reader(panels)
    sets, numbers = SetHeads(heads, projection_dim, bins, name="heads")(places)
    weighing = {"units": own.evidence, "hidden": own.hidden, "depth": own.judge_depth, "fit": fit}
    judge = RuleJudge(list(attributes), list(relations) or 5, name="judge", **weighing)
    views = TurnedViews(silhouette=own.silhouette, name="views")(ink)
    if "orientation" in attributes:
        numbers += PartTurns(heads, name="part_turns")(places)
        views.append(RingTurns(name="ring_turns")(ink))
    judged = judge(sets, numbers, views)

    outputs = {key: x for key, x in judged.items() if attributes or key != "relations"}
    if rule_bits:
        best = ops.max(judged["relations"], axis=1)
        outputs["rules"] = keras.layers.Dense(rule_bits, name="rule_head")(
            keras.layers.Flatten()(best)
        )
    if attribute_bits and fit:
        outputs |= PairHead(names, name="pair_head")(sets, numbers)
    if attribute_bits:
        head = keras.layers.Dense(attribute_bits, name="attribute_head")
        outputs["attributes"] = head(ops.mean(places, axis=2))
    named = {key: keras.layers.Identity(name=key, autocast=False)(x) for key, x in outputs.items()}
    return GeneralSolver(inputs, named if len(named) > 1 else named["logits"], name="general")


def head_names(model: keras.Model) -> dict[str, Any] | None:
    """Returns the `attributes` and `relations` that a model's heads are named after, if any."""
    judge = judge_of(model)
    if judge is None or isinstance(judge.relations, int):
        return None
    return {"attributes": list(judge.attributes), "relations": list(judge.relations)}


def judge_of(model: keras.Model) -> RuleJudge | None:
    return next((layer for layer in model.layers if isinstance(layer, RuleJudge)), None)
