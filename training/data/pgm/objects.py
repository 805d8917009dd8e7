"""Fills 16 panels with the shapes and lines that show given values, and with distractors."""

from collections.abc import Collection, Mapping
from functools import cache

import numpy as np

from training.data.dice import Dice
from training.data.pgm.relations import masks_of_size, members
from training.data.pgm.scene import ABSENT, LINE_TYPES, SLOTS

_PANELS = 16
_DESCRIBING_SHAPES = ("shape type", "shape size", "shape color")

#: For each dimension, the set of values that each panel shows, as a bit mask.
Masks = dict[str, list[int]]


class Filler:
    """Draws the objects of one puzzle.

    Args:
        dice: The source of choices.
        masks: The dimensions that have a rule. The others are added as they are drawn.
        varying: The dimensions without a rule that are random. The rest are fixed.
        values: How many values each dimension has.
        by_panel: Whether a varying dimension takes one value a panel, not one an object.
    """

    def __init__(
        self,
        dice: Dice,
        masks: Masks,
        varying: Collection[str],
        values: Mapping[str, int],
        by_panel: bool = False,
    ) -> None:
        self._dice, self._masks, self._varying, self._values = dice, masks, varying, values
        self._by_panel = by_panel

    def shapes(self) -> np.ndarray:
        masks = self._masks
        if "shape position" not in masks:
            if "shape number" in masks:
                counts = [mask.bit_length() - 1 for mask in masks["shape number"]]
            else:
                least = self._objects_needed(*_DESCRIBING_SHAPES)
                counts = self._counts(least, SLOTS, "shape number" in self._varying)
                counts = self._emptied(counts, *_DESCRIBING_SHAPES)
            masks["shape position"] = self._place(counts, SLOTS, "shape position")
        places = masks["shape position"]
        masks["shape number"] = [1 << mask.bit_count() for mask in places]
        columns = [self._describe(dimension, places, SLOTS) for dimension in _DESCRIBING_SHAPES]
        return np.array(columns, np.int8).T.reshape(_PANELS, SLOTS, 3)

    def lines(self) -> np.ndarray:
        masks, kinds = self._masks, len(LINE_TYPES)
        if "line type" not in masks:
            least = max(1, self._objects_needed("line color"))
            varies = "line type" in self._varying and self._dice.chance(0.5)
            counts = self._emptied(self._counts(least, kinds - 1, varies), "line color")
            masks["line type"] = self._place(counts, kinds, "line type")
        colors = self._describe("line color", masks["line type"], kinds)
        return np.array(colors, np.int8).reshape(_PANELS, kinds)

    def _objects_needed(self, *dimensions: str) -> int:
        """Returns the most values that a rule on one of `dimensions` puts in a panel."""
        masks = (mask for name in dimensions for mask in self._masks.get(name, ()))
        return max((mask.bit_count() for mask in masks), default=0)

    def _emptied(self, counts: list[int], *dimensions: str) -> list[int]:
        """A rule can only show the empty set in a panel without objects."""
        for name in dimensions:
            if name in self._masks:
                counts = [n * bool(mask) for n, mask in zip(counts, self._masks[name], strict=True)]
        return counts

    def _counts(self, least: int, most: int, varies: bool) -> list[int]:
        if varies:
            return self._dice.picks(range(least, most + 1), _PANELS)
        # Nine shapes could not move.
        full = most == SLOTS and "shape position" in self._varying
        return [self._dice.between(max(least, 1), most - full)] * _PANELS

    def _place(self, counts: list[int], places: int, dimension: str) -> list[int]:
        """Picks places at random or, if `dimension` is fixed, fills them in one order."""
        if dimension in self._varying:
            return [self._dice.pick(masks_of_size(places, count)) for count in counts]
        order = [1 << place for place in self._dice.shuffled(range(places))]
        return [sum(order[:count]) for count in counts]

    def _describe(self, dimension: str, places: list[int], width: int) -> list[int]:
        """Gives each placed object a value, and records what each panel shows."""
        dice, ruled = self._dice, self._masks.get(dimension)
        options: tuple[int, ...] = tuple(range(self._values[dimension]))
        if ruled is None and dimension not in self._varying:
            options = (dice.pick(options),)
        values: list[int] = []
        shown = []
        for panel, place in enumerate(places):
            if ruled is not None:
                options = members(ruled[panel])
            elif self._by_panel and dimension in self._varying:
                options = (dice.between(0, self._values[dimension] - 1),)
            if len(options) == 1:
                values += _all_alike(place, options[0], width)
                shown.append(1 << options[0] if place else 0)
                continue
            slots = members(place)
            if ruled is None:
                chosen = dice.picks(options, len(slots))
            else:
                chosen = dice.shuffled([*options, *dice.picks(options, len(slots) - len(options))])
            row, mask = [ABSENT] * width, 0
            for slot, value in zip(slots, chosen):  # noqa: B905 (strict is slow here)
                row[slot] = value
                mask |= 1 << value
            values += row
            shown.append(mask)
        self._masks[dimension] = shown
        return values


@cache
def _all_alike(place: int, value: int, width: int) -> tuple[int, ...]:
    return tuple(value if place >> slot & 1 else ABSENT for slot in range(width))
