"""Where each family of puzzles puts its objects, and what its rules are called."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from itertools import product
from typing import Any

import numpy as np

from keras_relational.layers import checks
from keras_relational.layers.base import BaseLayer

#: The row and column of a window's centre, and its width, in pixels.
Window = tuple[float, float, float]
#: The first of some consecutive windows, and the one after the last.
Span = tuple[int, int]


@dataclass(frozen=True)
class SlotFamily:
    """All that a slot model knows of a family before training. Its layers save a copy of it.

    Attributes:
        name: What cards and explanations call the family.
        panel_side: The side of a panel, in pixels.
        windows: One for each slot, a place where a shape may stand, in the order of the labels.
        window_samples: The samples along each side of a window, in the model `"slots"`.
        lines: How many kinds of line can run across a whole panel.
        shapes_turn: Whether a shape may be drawn at any angle.
        pooling: `"any"` if rules are about which values a panel shows at all, and `"shares"` if
            they are about the one value that a component's shapes share.
        components: The windows of each part of a panel that follows rules of its own.
        grids: For each component, those of its windows that form grids.
        arrangement_signs: For each arrangement after the first, the windows that only it fills.
        values: The most values that an attribute has.
        attributes: The attributes' names, for each arrangement that names them differently.
        directions: The directions in which rules run.
        relations: The names of the rules that an attribute can follow.
        rule_bits: The words that the bits of the files' `meta_target` stand for.
        latent_features: How many numbers describe a slot, in the model `"latent"`.
        latent_normalization: How that model's reader normalises its hidden layers.
        latent_line_units: That model's `line_units`; see `LineComparator`.
    """

    name: str
    panel_side: int
    windows: tuple[Window, ...]
    window_samples: int
    lines: int
    shapes_turn: bool
    pooling: str
    components: tuple[Span, ...]
    grids: tuple[tuple[Span, ...], ...]
    arrangement_signs: tuple[Span, ...]
    values: int
    attributes: tuple[tuple[str, ...], ...]
    directions: tuple[str, ...]
    relations: tuple[str, ...]
    rule_bits: tuple[str, ...]
    latent_features: int
    latent_normalization: str
    latent_line_units: int

    def __post_init__(self) -> None:
        checks.one_of("pooling", self.pooling, ("any", "shares"))

    @staticmethod
    def of(family: "FamilyLike") -> "SlotFamily":
        """Takes a family, its config, or its name, which is all that the first release saved."""
        if isinstance(family, SlotFamily):
            return family
        if isinstance(family, str):
            return FAMILIES[checks.one_of("family", family, tuple(FAMILIES))]
        return SlotFamily(**{key: _nested(tuple, value) for key, value in family.items()})

    def get_config(self) -> dict[str, Any]:
        return {key: _nested(list, value) for key, value in asdict(self).items()}

    @property
    def whole_panel(self) -> tuple[Window]:
        """The one window that covers a panel."""
        return ((self.panel_side / 2, self.panel_side / 2, self.panel_side),)

    def rule_words(self) -> np.ndarray:
        """Returns `(directions * attributes * relations, bits)`: the bits that each rule sets."""
        rules = product(self.directions, self.attributes[-1], self.relations)
        words = [{*attribute.split(), relation} for _, attribute, relation in rules]
        return np.array([[bit in rule for bit in self.rule_bits] for rule in words])


FamilyLike = SlotFamily | Mapping[str, Any] | str


class FamilyLayer(BaseLayer):
    """A layer whose first argument is a `SlotFamily`, its config, or `"pgm"` or `"raven"`."""

    family: SlotFamily

    def __init__(self, family: FamilyLike = "pgm", *args: Any, **kwargs: Any) -> None:
        super().__init__(SlotFamily.of(family), *args, **kwargs)


def _nested(kind: type, value: Any) -> Any:
    """Turns every list or tuple in `value` into a `kind`."""
    if isinstance(value, list | tuple):
        return kind(_nested(kind, item) for item in value)
    return value


def grid(centres: tuple[int, ...], width: float) -> tuple[Window, ...]:
    """Returns windows around the middles of the pixels at these rows and columns."""
    return tuple((row + 0.5, column + 0.5, width) for row, column in product(centres, repeat=2))


def _attributes_of(*components: str) -> tuple[str, ...]:
    attributes = ("number", "position", "type", "size", "color")
    return tuple(f"{name} {attribute}".strip() for name in components for attribute in attributes)


PGM = SlotFamily(
    name="pgm",
    panel_side=160,
    windows=grid((40, 80, 120), 44),
    window_samples=30,
    lines=6,
    shapes_turn=False,
    pooling="any",
    components=((0, 9),),
    grids=(((0, 9),),),
    arrangement_signs=(),
    values=11,
    attributes=(
        (
            *("shape type", "shape size", "shape color", "shape number", "shape position"),
            *("line type", "line color"),
        ),
    ),
    directions=("rows", "columns"),
    relations=("progression", "XOR", "OR", "AND", "consistent_union"),
    rule_bits=(
        *("shape", "line", "color", "number", "position", "size", "type"),
        *("progression", "XOR", "OR", "AND", "consistent_union"),
    ),
    latent_features=24,
    latent_normalization="batch",
    latent_line_units=16,
)

RAVEN = SlotFamily(
    name="raven",
    panel_side=160,
    windows=(
        *grid((80,), 160),  # 0: the centre, or the outer shape
        *grid((40, 120), 80),  # 1 to 4: the 2 x 2 grid
        *grid((25, 80, 132), 53),  # 5 to 13: the 3 x 3 grid
        *((80.5, 40.5, 80), (40.5, 80.5, 80)),  # 14 and 15: left and top
        *((80.5, 120.5, 80), (120.5, 80.5, 80)),  # 16 and 17: right and bottom
        *grid((80,), 53),  # 18: the inner shape
        *grid((67, 92), 26),  # 19 to 22: the inner grid
    ),
    window_samples=22,
    lines=0,
    shapes_turn=True,
    pooling="shares",
    components=((0, 16), (16, 23)),
    grids=(((1, 5), (5, 14)), ((19, 23),)),
    arrangement_signs=((16, 17), (17, 18), (18, 23)),
    values=10,
    attributes=(
        _attributes_of("", "second"),
        _attributes_of("left", "right"),
        _attributes_of("top", "bottom"),
        _attributes_of("outer", "inner"),
    ),
    directions=("rows",),
    relations=("constant", "progression", "arithmetic", "distribute_three"),
    rule_bits=(
        *("constant", "progression", "arithmetic", "distribute_three"),
        *("number", "position", "type", "size", "color"),
    ),
    latent_features=12,
    latent_normalization="none",
    latent_line_units=0,
)

FAMILIES = {family.name: family for family in (PGM, RAVEN)}
