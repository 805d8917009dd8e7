"""RAVEN's seven layouts: their components, slots and limits; and the outlines of its shapes."""

import math
from dataclasses import dataclass
from functools import cache
from itertools import product

from serving.formats.puzzle import PANEL_SIDE

#: A slot as the official XML gives it: row, column, height and width, as parts of a panel.
Box = tuple[float, float, float, float]

TYPES = ("triangle", "square", "pentagon", "hexagon", "circle")
SIZES = (0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
GREYS = (255, 224, 196, 168, 140, 112, 84, 56, 28, 0)
#: In degrees, anticlockwise.
ANGLES = (-135, -90, -45, 0, 45, 90, 135, 180)
_CORNERS = {"triangle": 3, "pentagon": 5, "hexagon": 6}


@dataclass(frozen=True, eq=False)
class Component:
    """A group of slots whose entities follow one set of rules.

    Attributes:
        name: Its node in the official structure tree.
        arrangement: The node below that.
        boxes: Its slots, in reading order.
        sizes: The indices into `SIZES` that its entities may have.
        colors: The same for `GREYS`.
    """

    name: str
    arrangement: str
    boxes: tuple[Box, ...]
    sizes: range = range(len(SIZES))
    colors: range = range(len(GREYS))

    @property
    def unit(self) -> float:
        """Half a slot's side in pixels: the radius of an entity of size 1."""
        return self.boxes[0][2] * PANEL_SIDE / 2

    @property
    def is_inner(self) -> bool:
        """Whether its entities are drawn on top of another component's."""
        return self.name == "In"

    def values(self, attribute: str) -> range:
        """Returns what `number`, `type`, `size` or `color` may be."""
        if attribute == "number":
            return range(1, len(self.boxes) + 1)
        if attribute == "type":
            return range(len(TYPES))
        return self.sizes if attribute == "size" else self.colors


@dataclass(frozen=True, eq=False)
class Layout:
    """The official folder's name, the structure's node, and the components in drawing order."""

    name: str
    structure: str
    components: tuple[Component, ...]


def _grid(centres: tuple[float, ...], extent: float) -> tuple[Box, ...]:
    return tuple((row, column, extent, extent) for row, column in product(centres, repeat=2))


def _half(name: str, row: float, column: float) -> Component:
    return Component(name, f"{name}_Center_Single", ((row, column, 0.5, 0.5),))


def _single(name: str, arrangement: str, boxes: tuple[Box, ...]) -> Layout:
    return Layout(name, "Singleton", (Component("Grid", arrangement, boxes),))


_OUT = Component("Out", "Out_Center_Single", _grid((0.5,), 1), sizes=range(3, 6), colors=range(1))
_IN_ONE = Component("In", "In_Center_Single", _grid((0.5,), 0.33))
_IN_FOUR = Component("In", "In_Distribute_Four", _grid((0.42, 0.58), 0.15), sizes=range(2, 6))

LAYOUTS = {
    layout.name: layout
    for layout in (
        _single("center_single", "Center_Single", _grid((0.5,), 1)),
        _single("distribute_four", "Distribute_Four", _grid((0.25, 0.75), 0.5)),
        _single("distribute_nine", "Distribute_Nine", _grid((0.16, 0.5, 0.83), 0.33)),
        Layout(
            "left_center_single_right_center_single",
            "Left_Right",
            (_half("Left", 0.5, 0.25), _half("Right", 0.5, 0.75)),
        ),
        Layout(
            "up_center_single_down_center_single",
            "Up_Down",
            (_half("Up", 0.25, 0.5), _half("Down", 0.75, 0.5)),
        ),
        Layout("in_center_single_out_center_single", "Out_In", (_OUT, _IN_ONE)),
        Layout("in_distribute_four_out_center_single", "Out_In", (_OUT, _IN_FOUR)),
    )
}


def centre(box: Box) -> tuple[int, int]:
    """Returns a slot's row and column in pixels."""
    return int(box[0] * PANEL_SIDE), int(box[1] * PANEL_SIDE)


@cache
def extent(unit: float, kind: int, size: int) -> int:
    """Returns a shape's circumradius or, for a square, half its side."""
    return int(unit * SIZES[size] / (math.sqrt(2) if TYPES[kind] == "square" else 1))


def corners(kind: int, reach: int) -> list[tuple[int, int]]:
    """Returns x and y of each corner of an upright polygon whose `extent` is `reach`."""
    if TYPES[kind] == "square":
        return [(-reach, -reach), (reach, -reach), (reach, reach), (-reach, reach)]
    count = _CORNERS[TYPES[kind]]
    turns = (-2 * math.pi * corner / count for corner in range(count))
    # Rounding first keeps a half radius from falling short by a rounding error.
    return [
        (int(round(reach * math.sin(turn), 9)), int(round(-reach * math.cos(turn), 9)))
        for turn in turns
    ]


def _number_slots() -> tuple[dict[Component, int], int]:
    """Numbers the slots of all first components, then those of all second ones.

    Components with the same boxes share their numbers. The slot models have a window for
    each number, in this order.
    """
    starts: dict[tuple[Box, ...], int] = {}
    first_slots, count = {}, 0
    for part in range(2):
        for layout in LAYOUTS.values():
            for component in layout.components[part : part + 1]:
                if component.boxes not in starts:
                    starts[component.boxes] = count
                    count += len(component.boxes)
                first_slots[component] = starts[component.boxes]
    return first_slots, count


#: The number of each component's first slot among those of all layouts, and how many there are.
FIRST_SLOTS, ALL_SLOTS = _number_slots()
