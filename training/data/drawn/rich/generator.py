"""Makes up rich puzzles: first the candidates, then the answer among them, and last its context.

Nothing is thrown away once the answer is drawn, so nothing in the candidates can betray it.
"""

from dataclasses import dataclass, field
from itertools import combinations
from math import prod

import cv2
import numpy as np

from training.data.dice import Dice
from training.data.drawn import rules
from training.data.drawn.figures import Figure
from training.data.drawn.generator import Panel, mixes_of, pool_of
from training.data.drawn.laws import Attribute
from training.data.drawn.pen import SIDE
from training.data.drawn.rich.composing import HELD_OUT, LOOK, MAKERS, compose
from training.data.drawn.rich.contexts import context_of, values_leading_to
from training.data.drawn.rich.pen import RichPen, RichStyle
from training.data.source import require_known

#: Part of every dataset's fingerprint. Raise it when any puzzle or picture changes.
VERSION = 2
CATEGORIES = (*rules.RICH_RULES, *MAKERS)
#: What no training puzzle has. Each can be asked for in place of a category.
NOVELTIES = ("new figure", "new style", "new rule pair")
#: No training puzzle has both rules of one of these pairs.
HELD_OUT_PAIRS = ({"reflection", "distribution"}, {"progression", "repetition"})

SHAPES = ((3, 3),) * 13 + ((2, 2),) * 6 + ((2, 3),)
#: Two candidates differ by at least so much full ink, in pixels of a panel with this side.
_LEAST_DIFFERENCE, _CHECKED_SIDE = 10, 80
_TRIES = 10


@dataclass(frozen=True)
class RichScene:
    """A puzzle whose candidates are drawn, and whose context is still to draw.

    Attributes:
        kinds: The kinds of figure in it.
        rules: Each rule that some changing attribute obeys, and whether down the columns.
        drawing_seed: Decides how far each panel is off centre.
    """

    kinds: tuple[str, ...]
    figure: Figure
    rules: tuple[tuple[str, bool], ...]
    context: list[Panel]
    candidates: list[Panel]
    answer: int
    style: RichStyle
    drawing_seed: int
    canvases: list[np.ndarray] = field(repr=False, compare=False)

    @property
    def categories(self) -> set[str]:
        return {*self.kinds, *(rule for rule, _ in self.rules)}

    @property
    def first_rule(self) -> str:
        return self.rules[0][0]

    def draw(self, side: int = SIDE) -> tuple[np.ndarray, np.ndarray]:
        """Returns the context and the candidates, as uint8 `(panels, side, side)`."""
        dice = Dice(self.drawing_seed)
        context = [_canvas(self.figure, self.style, panel) for panel in self.context]
        panels = np.stack([self.style.finished(x, side, dice) for x in (*context, *self.canvases)])
        return panels[: len(context)], panels[len(context) :]


@dataclass(frozen=True)
class RichGenerator:
    """A seeded source of scenes. The seed, the split and the index determine one."""

    seed: int = 0

    def scene(self, split: str, index: int, rule: str | None = None) -> RichScene:
        """Returns scene `index` of `split`; with `rule`, one of that category or novelty."""
        require_known("rule", rule, (*CATEGORIES, *NOVELTIES))
        return _scene(Dice("drawn", VERSION, self.seed, split, index), rule)


def _scene(dice: Dice, category: str | None) -> RichScene:
    while True:
        kind = dice.pick(list(HELD_OUT)) if category == "new figure" else category
        figure, kinds = compose(dice, kind if kind in MAKERS or kind in HELD_OUT else None)
        attributes = {name: x._replace(rich=True) for name, x in figure.attributes.items()}
        shape = dice.pick(SHAPES)
        changing = changing_attributes(dice, attributes, shape)
        candidates = random_candidates(dice, attributes, changing)
        answer = dice.between(0, len(candidates) - 1)
        paired = category == "new rule pair"
        ruled = {name: attributes[name] for name in changing}
        context, found = _context(dice, ruled, shape, candidates, answer, paired)
        names = {rule for rule, _ in found}
        lacks_rule = category in rules.RICH_RULES and category not in names
        if lacks_rule or paired != _is_held_out(names):
            continue
        style = RichStyle.random(dice, sketched=category == "new style")
        canvases = [_canvas(figure, style, panel) for panel in candidates]
        if _all_differ(canvases, style):
            drawing_seed = dice.between(0, 2**31)
            parts = (context, candidates, answer, style, drawing_seed, canvases)
            return RichScene(kinds, figure._replace(attributes=attributes), found, *parts)


def changing_attributes(
    dice: Dice, attributes: dict[str, Attribute], shape: tuple[int, int]
) -> list[str]:
    """Chooses up to four attributes to follow rules. Now and then, nothing changes at all."""
    first, *others = (name for name in attributes if name != LOOK)
    if attributes[first].kind == "parts" and shape == (2, 2):
        # Both lines gain or lose the same parts, which they cannot if each has a kit of its own.
        others = [name for name in others if attributes[name].kind != "identity"]
    if dice.chance(0.015):
        return []
    count = min(len(others), dice.pick((0, 0, 1, 1, 1, 1, 2, 2, 3)))
    # Where a figure has many attributes, the earlier ones are the plainer to see.
    return [first, *dice.sample(others[: count + 1], count)]


def random_candidates(
    dice: Dice, attributes: dict[str, Attribute], changing: list[str]
) -> list[Panel]:
    """Returns 4 to 8 different mixes of a few values of each attribute."""
    pools = {name: _pool(dice, attribute) for name, attribute in attributes.items()}
    if LOOK in pools:
        pools[LOOK].sort()  # the plain look comes first
    possible = prod(map(len, pools.values()))
    count = min(dice.pick((4, 5, 6, 6, 7, 8, 8, 8)), possible)
    # Mixes of just enough values are alike and hard. Mixes of many are varied, as people's are.
    wanted = min(count * dice.pick((1, 1, 2, 4)), possible)
    return dice.sample(mixes_of(dice, pools, changing, at_least=wanted, favour=3), count)


def _pool(dice: Dice, attribute: Attribute) -> list[int]:
    if attribute.kind == "parts" and (attribute.size < 4 or dice.chance(0.5)):
        return dice.sample(attribute.values, min(8, len(attribute.values)))
    return pool_of(dice, attribute)


def _context(
    dice: Dice,
    changing: dict[str, Attribute],
    shape: tuple[int, int],
    candidates: list[Panel],
    answer: int,
    paired: bool,
) -> tuple[list[Panel], tuple[tuple[str, bool], ...]]:
    """Returns panels that the answer alone completes, and the rules that they obey."""
    for _ in range(_TRIES):
        values = values_leading_to(dice, changing, shape, candidates, answer)
        found: dict[tuple[str, bool], None] = {}
        for name, rows in values.items():
            for down, lines in ((False, rows), (True, rules.transposed(rows))):
                found |= {(x, down): None for x in sorted(rules.obeyed(changing[name], lines))}
        if paired or not _is_held_out({rule for rule, _ in found}):
            break
    context = context_of(candidates[answer], values, shape)
    return context, tuple(found) or (("constancy", False), ("constancy", True))


def _is_held_out(found: set[str]) -> bool:
    return any(pair <= found for pair in HELD_OUT_PAIRS)


def _canvas(figure: Figure, style: RichStyle, panel: Panel) -> np.ndarray:
    pen = RichPen(style)
    figure.draw(pen, **panel)
    return pen.canvas


def _all_differ(canvases: list[np.ndarray], style: RichStyle) -> bool:
    panels = [style.finished(canvas, _CHECKED_SIDE) for canvas in canvases]
    least = _LEAST_DIFFERENCE * (style.paper - style.ink)
    return all(cv2.norm(a, b, cv2.NORM_L1) >= least for a, b in combinations(panels, 2))
