"""Fills 16 panels with the shapes and lines that show given values, and with distractors."""

from collections.abc import Collection, Mapping, Sequence
from itertools import accumulate, pairwise

import numpy as np

from training.data.dice import Dice
from training.data.pgm.relations import bits_in, masks_of_size
from training.data.pgm.scene import ABSENT, LINE_TYPES, SLOTS

_PANELS = 16
_DESCRIBING_SHAPES = ("shape type", "shape size", "shape color")

#: For each dimension, the set of values that each panel shows, as a bit mask.
Masks = dict[str, list[int]]
#: In one dimension: each object's value as a mask of one bit, and each panel's mask.
_Drawn = tuple[list[int], list[int]]

#: For each mask of places, which of them it holds.
_HOLDS = (np.arange(1 << SLOTS)[:, None] >> np.arange(SLOTS) & 1).astype(bool)
_VALUE_OF_BIT = np.array([mask.bit_length() - 1 for mask in range(1 << 10)], np.int8)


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
        #: For each dimension, the value of every object in turn, as a mask of one bit.
        self._bits: dict[str, list[int]] = {}

    def fill(self) -> None:
        """Draws every object, and adds what each panel then shows to the masks."""
        self._place_shapes()
        self._describe(_DESCRIBING_SHAPES, self._masks["shape position"])
        self._place_lines()
        self._describe(["line color"], self._masks["line type"])

    def shapes(self) -> np.ndarray:
        """Returns what `fill` drew as int8 `(16, 9, 3)`, with sizes and colours as ranks."""
        shapes = np.full((_PANELS, SLOTS, 3), ABSENT, np.int8)
        occupied = _HOLDS.take(self._masks["shape position"], axis=0)
        shapes[occupied] = _VALUE_OF_BIT.take([self._bits[name] for name in _DESCRIBING_SHAPES]).T
        return shapes

    def lines(self) -> np.ndarray:
        """Returns what `fill` drew as int8 `(16, 6)`, with colours as ranks."""
        lines = np.full((_PANELS, len(LINE_TYPES)), ABSENT, np.int8)
        drawn = _HOLDS.take(self._masks["line type"], axis=0)[:, : len(LINE_TYPES)]
        lines[drawn] = _VALUE_OF_BIT.take(self._bits["line color"])
        return lines

    def _place_shapes(self) -> None:
        masks = self._masks
        if "shape position" not in masks:
            if "shape number" in masks:
                counts = [mask.bit_length() - 1 for mask in masks["shape number"]]
            else:
                least = self._objects_needed(*_DESCRIBING_SHAPES)
                counts = self._counts(least, SLOTS, "shape number" in self._varying)
                counts = self._emptied(counts, *_DESCRIBING_SHAPES)
            masks["shape position"] = self._place(counts, SLOTS, "shape position")
        masks["shape number"] = [1 << mask.bit_count() for mask in masks["shape position"]]

    def _place_lines(self) -> None:
        if "line type" not in self._masks:
            kinds = len(LINE_TYPES)
            least = max(1, self._objects_needed("line color"))
            varies = "line type" in self._varying and self._dice.chance(0.5)
            counts = self._emptied(self._counts(least, kinds - 1, varies), "line color")
            self._masks["line type"] = self._place(counts, kinds, "line type")

    def _objects_needed(self, *dimensions: str) -> int:
        """Returns the most values that a rule on one of `dimensions` puts in a panel."""
        masks = (mask for name in dimensions for mask in self._masks.get(name, ()))
        return max(map(int.bit_count, masks), default=0)

    def _emptied(self, counts: list[int], *dimensions: str) -> list[int]:
        """A rule can only show the empty set in a panel without objects."""
        for name in dimensions:
            if 0 in self._masks.get(name, ()):
                pairs = zip(counts, self._masks[name], strict=True)
                counts = [count if mask else 0 for count, mask in pairs]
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
        filled = [0, *accumulate(self._dice.shuffled(masks_of_size(places, 1)))]
        return [filled[count] for count in counts]

    def _describe(self, dimensions: Sequence[str], places: list[int]) -> None:
        """Gives each placed object its values, and records what each panel shows."""
        counts = list(map(int.bit_count, places))
        for dimension in dimensions:
            options = masks_of_size(self._values[dimension], 1)
            if dimension in self._masks:
                drawn = self._by_rule(self._masks[dimension], counts)
            elif dimension not in self._varying:
                bit = self._dice.pick(options)
                drawn = [bit] * sum(counts), [bit if count else 0 for count in counts]
            elif self._by_panel:
                drawn = self._by_rule(self._dice.picks(options, _PANELS), counts)
            else:
                drawn = self._at_random(options, counts)
            self._bits[dimension], self._masks[dimension] = drawn

    def _by_rule(self, masks: list[int], counts: list[int]) -> _Drawn:
        """Has each panel's objects show exactly the values in its mask."""
        bits: list[int] = []
        dice, shown = self._dice, []
        for mask, count in zip(masks, counts, strict=True):
            if mask.bit_count() == 1:
                bits += [mask] * count
            else:
                needed = bits_in(mask)
                bits += dice.shuffled([*needed, *dice.picks(needed, count - len(needed))])
            shown.append(mask if count else 0)
        return bits, shown

    def _at_random(self, options: Sequence[int], counts: list[int]) -> _Drawn:
        bits = self._dice.picks(options, sum(counts))
        bounds = pairwise(accumulate(counts, initial=0))
        return bits, [sum(set(bits[start:stop])) for start, stop in bounds]
