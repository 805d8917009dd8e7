"""Makes up wide puzzles. As in `rich`, the answer is drawn among candidates that exist already."""

from dataclasses import dataclass, field
from itertools import combinations

import cv2
import numpy as np

from serving.formats.rules import PLAIN_ATTRIBUTES
from training.data.dice import Dice
from training.data.drawn.figures import FOUR_NAMES, STROKES, Figure
from training.data.drawn.generator import Panel
from training.data.drawn.laws import Attribute
from training.data.drawn.rich import composing
from training.data.drawn.rich.composing import HELD_OUT, LOOK
from training.data.drawn.rich.contexts import context_of, values_leading_to
from training.data.drawn.rich.generator import SHAPES, changing_attributes, random_candidates
from training.data.drawn.rich.pen import RichStyle
from training.data.drawn.rules import Lines
from training.data.drawn.stock import random_stock
from training.data.drawn.wide import labels
from training.data.drawn.wide.colours import Colour, ColourPen, palette
from training.data.drawn.wide.figures import COLOURED, FIGURES
from training.data.drawn.wide.labels import Rule, Series
from training.data.source import require_known

#: Part of every dataset's fingerprint. Raise it when any puzzle or picture changes.
VERSION = 4
SIDE = 80
KINDS = (*composing.MAKERS, *FIGURES)
#: Each of these asks for one of some figures, where None is any of `rich`.
_TOPICS = {
    "2 x 2": ("arranged", "transformed", "geared", "ridden", "drilled", "grouped", None, None),
    "small parts": ("roaming", "flocking", "posted", "geared"),
    "many rules": ("painted", "escorted", "combed", "flocking", "versatile", "multiplied"),
    "overlays": ("assembled", "assembled", "overlapped", "stroked", "beaded", "tiled"),
    "colour": ("painted", "flocking", "posted", None, None),
}
CATEGORIES = (*KINDS, *_TOPICS)
#: What no training puzzle has. Each can be asked for in place of a category.
NOVELTIES = ("new figure", "new style")

#: Where both a mirror and a turn explain an analogy of one of these, people see the mirror.
_MIRRORED_FIRST = (("pointing",), ("wedged",))
_EVENLY_SPACED = ("level", "place", "number")
#: Two candidates differ by at least so much, in levels of all pixels and colours.
_LEAST_DIFFERENCE = 4500
#: The share of puzzles that are as soft as an enlarged screenshot.
_BLURRED = 0.12


@dataclass(frozen=True)
class WideScene:
    """A puzzle whose candidates are drawn, and whose context is still to draw.

    Attributes:
        rules: Every rule that the completed matrix obeys. An attribute that never changes has
            constancy both ways.
        unknown: The rules that the generator cannot vouch for, or against.
        broken: The attributes in which each candidate differs from the answer.
        series: The values of the figure's attributes.
        drawing_seed: Decides how far each panel is off centre, and whether all are blurred.
    """

    categories: set[str]
    figure: Figure
    rules: set[Rule]
    unknown: set[Rule]
    broken: list[set[str]]
    series: list[Series]
    context: list[Panel]
    candidates: list[Panel]
    answer: int
    style: RichStyle
    paper: Colour
    drawing_seed: int
    pens: list[ColourPen] = field(repr=False, compare=False)

    @property
    def first_rule(self) -> str:
        return min(self.rules, key=lambda rule: (rule.relation == "constancy", rule)).relation

    def draw(self, side: int = SIDE) -> tuple[np.ndarray, np.ndarray]:
        """Returns the context and the candidates, as uint8 `(panels, side, side, 3)`."""
        dice = Dice(self.drawing_seed)
        pens = [*(_drawn(self.figure, self.style, x) for x in self.context), *self.pens]
        panels = np.stack([pen.panel(side, self.paper, dice) for pen in pens])
        if dice.chance(_BLURRED):
            spread = dice.uniform(0.4, 0.8) * side / SIDE
            panels = np.stack([cv2.GaussianBlur(panel, (0, 0), spread) for panel in panels])
        return panels[: len(self.context)], panels[len(self.context) :]


@dataclass(frozen=True)
class WideGenerator:
    """A seeded source of scenes. The seed, the split and the index determine one."""

    seed: int = 0

    def scene(self, split: str, index: int, rule: str | None = None) -> WideScene:
        """Returns scene `index` of `split`; with `rule`, one of that category or novelty."""
        require_known("rule", rule, (*CATEGORIES, *NOVELTIES))
        dice = Dice("drawn", VERSION, self.seed, split, index)
        category = rule or dice.pick(CATEGORIES)
        while (scene := _scene(dice, category)) is None:
            pass
        return scene


def _scene(dice: Dice, category: str) -> WideScene | None:
    """Returns None if two candidates look alike, which does not depend on the answer."""
    figure, kinds = _composition(dice, category)
    attributes = {name: x._replace(rich=True, wide=True) for name, x in figure.attributes.items()}
    shape = (2, 2) if category == "2 x 2" else dice.pick(SHAPES)
    changing = changing_attributes(dice, attributes, shape)
    if category == "many rules" or (kinds[0] in FIGURES and dice.chance(0.3)):
        changing = [name for name in attributes if name != LOOK][: dice.between(3, 4)]
    candidates = random_candidates(dice, attributes, changing)
    style = RichStyle.random(dice, sketched=category == "new style")
    tint = dice.picks(range(-25, 1), 3) if dice.chance(0.08) else [0] * 3
    paper = tuple(style.paper + x for x in tint)
    pens = [_drawn(figure, style, panel) for panel in candidates]
    panels = [pen.panel(SIDE, paper) for pen in pens]
    if any(cv2.norm(*pair, cv2.NORM_L1) < _LEAST_DIFFERENCE for pair in combinations(panels, 2)):
        return None

    answer = dice.between(0, len(candidates) - 1)
    right = candidates[answer]
    ruled = {name: x for name, x in attributes.items() if name in changing}
    values = {name: [(value,) * shape[1]] * shape[0] for name, value in right.items()}
    values |= values_leading_to(dice, ruled, shape, candidates, answer)
    if shape == (2, 2) and kinds in _MIRRORED_FIRST and dice.chance(0.4):
        values |= _mirrored(dice, attributes, right)
    words = {
        name: labels.plain_word(kinds, name, x) for name, x in attributes.items() if name != LOOK
    }
    holding = {
        x for name in words for x in labels.rules_of(words[name], attributes[name], values[name])
    }
    unknown = labels.constancy_of(set(PLAIN_ATTRIBUTES) - set(words.values()))
    broken = [{words.get(x, "shape") for x in own if own[x] != right[x]} for own in candidates]
    context = context_of(right, values, shape)
    # Another look may change any attribute.
    shown = [x if x.get(LOOK) == right.get(LOOK) else {} for x in (*context, *candidates)]
    series = [
        Series(word, [x.get(name) for x in shown], attributes[name].kind in _EVENLY_SPACED)
        for name, word in words.items()
    ]
    categories = {*kinds, *([category] if category in _TOPICS else [])}
    parts = (context, candidates, answer, style, paper, dice.between(0, 2**31), pens)
    return WideScene(categories, figure, holding, unknown, broken, series, *parts)


def _composition(dice: Dice, category: str) -> tuple[Figure, tuple[str, ...]]:
    """Makes up a figure, and perhaps colours it, moves and scales it, or adds faint guides."""
    kinds = {**_TOPICS, "new figure": tuple(HELD_OUT), "new style": KINDS}.get(category, [category])
    kind = dice.pick(kinds)
    names: tuple[str, ...]
    if kind in FIGURES:
        figure, names = FIGURES[kind](dice, random_stock(dice)), (kind,)
    else:
        figure, names = composing.compose(dice, kind)
    colours, attributes = palette(dice, 4), list(figure.attributes.items())
    own_colour = colours[0] if dice.chance(0.08) else None
    if names[0] not in COLOURED and dice.chance(1 if category == "colour" else 0.15):
        attributes.insert(dice.between(0, 1), ("colour of all", FOUR_NAMES))
    off_centre = [dice.uniform(-0.1, 0.1) for _ in range(2)] if dice.chance(0.2) else (0, 0)
    zoom = dice.pick((1, 1, 1, 1, 1, 0.75, 1.08))
    guides = dice.sample(STROKES, dice.between(2, 8)) if dice.chance(0.06) else []
    faint = (dice.between(200, 240),) * 3

    def draw(pen: ColourPen, **values: int) -> None:
        for guide in guides:
            pen.dipped(faint).line(guide)
        colour = values.pop("colour of all", None)
        pen = pen.dipped(own_colour if colour is None else colours[colour])
        figure.draw(pen.within(zoom, np.array(off_centre)), **values)

    return Figure(dict(attributes), draw), names


def _mirrored(dice: Dice, attributes: dict[str, Attribute], right: Panel) -> dict[str, Lines]:
    """Returns 2 x 2 angles that are mirrored along the rows, though a turn might also fit."""
    name = next(name for name, attribute in attributes.items() if attribute.kind == "angle")
    end = right[name]
    # Either the four make a symmetric pattern, or the mirror leaves the last row as it is.
    first = (end + 4) % 8 if end % 4 else dice.pick((2, 6))
    return {name: [(first, -first % 8), (-end % 8, end)]} if end % 4 != 2 else {}


def _drawn(figure: Figure, style: RichStyle, panel: Panel) -> ColourPen:
    pen = ColourPen(style)
    figure.draw(pen, **panel)
    return pen
