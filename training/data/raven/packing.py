"""RAVEN scenes as a few small integer arrays, and the labels that follow from them."""

from collections.abc import Sequence
from functools import cache
from types import ModuleType

import numpy as np

from serving.formats.rules import RAVEN_BITS
from training.data.lookups import Tensor, Tensors, marks, of_answer, tally
from training.data.raven.layouts import ALL_SLOTS, ANGLES, FIRST_SLOTS, GREYS, LAYOUTS, SIZES, TYPES
from training.data.raven.scene import DESCRIBING, Plan, Scene

ABSENT = -1
#: The most slots in a layout. Its places are its first component's slots, then its second's.
PLACES = 9
RELATIONS, ATTRIBUTES = RAVEN_BITS[:4], RAVEN_BITS[4:]
#: How many types, sizes and colours there are.
_VALUES = (len(TYPES), len(SIZES), len(GREYS))
_PROPERTIES = np.array([(ABSENT,) * 3, *np.ndindex(_VALUES)], np.int32)
ATTRIBUTE_BITS = 2 * (sum(_VALUES) + 2 * PLACES + 4)


def pack(scenes: Sequence[Scene]) -> dict[str, np.ndarray]:
    """Returns three arrays with a row for each scene. `ABSENT` stands for nothing.

    Returns:
        `entities`, int16 `(16, 9)`: `((type * 6 + size) * 10 + colour) * 8 + angle` in each place.
        `layout`, int8: its place in `LAYOUTS`.
        `ruled`, int8 `(2, 5)`: for each component, what `shown_relations` returns.
    """
    sizes, colors, angles = len(SIZES), len(GREYS), len(ANGLES)
    entities = np.full((len(scenes), 16, PLACES), ABSENT, np.int16)
    ruled = np.full((len(scenes), 2, len(ATTRIBUTES)), ABSENT, np.int8)
    # A memoryview takes single numbers several times as fast as the array itself.
    places = entities.reshape(-1).data
    for row, scene in enumerate(scenes):
        first_place = row * 16 * PLACES
        for part, component in enumerate(scene.layout.components):
            ruled[row, part] = shown_relations(scene.plans[part])
            start = first_place
            for panel in scene.panels:
                for slot, kind, size, color, angle in panel[part]:
                    places[start + slot] = ((kind * sizes + size) * colors + color) * angles + angle
                start += PLACES
            first_place += len(component.boxes)
    layouts = np.array([list(LAYOUTS).index(scene.layout.name) for scene in scenes], np.int8)
    return {"entities": entities, "layout": layouts, "ruled": ruled}


def shown_relations(plan: Plan) -> tuple[int, ...]:
    """Returns each attribute's place in `RELATIONS`, or `ABSENT` if the pictures show no rule."""
    relations = [ABSENT] * len(ATTRIBUTES)
    for rule in plan.rules:
        is_noise = rule.relation == "constant" and rule.attribute in DESCRIBING and plan.redraws
        if not is_noise:
            for name in rule.attribute.split("/"):
                relations[ATTRIBUTES.index(name)] = RELATIONS.index(rule.relation)
    return tuple(relations)


def attribute_labels(xp: ModuleType, scenes: Tensors) -> Tensor:
    """Describes each panel by `ATTRIBUTE_BITS` numbers from 0 to 1.

    Each of two components has bits for the types (5), sizes (6) and colours (10) that it
    shows, its number (9) and its slots (9). Its mean type, size and colour and its number
    follow as levels, on which progressions and sums are linear. A missing component is zero.
    """
    entities = _by_component(xp, scenes["entities"], scenes["layout"])  # (puzzles, 16, 2, 9)
    number, bits, levels = xp.sum(entities != ABSENT, axis=-1), [], []
    for values, count in zip(_properties(xp, entities), _VALUES, strict=True):
        bits.append(tally(xp, values, count) > 0)
        total = xp.sum(xp.maximum(values, 0), axis=-1)
        levels.append(xp.divide(total, xp.maximum(number, 1) * (count - 1)))
    bits += [marks(xp, number - 1, PLACES), entities != ABSENT]
    levels.append(xp.divide(number, PLACES))
    parts = [xp.array(x, "float32") for x in (xp.concatenate(bits, -1), xp.stack(levels, -1))]
    return xp.reshape(xp.concatenate(parts, axis=-1), (-1, 16, ATTRIBUTE_BITS))


def slot_labels(xp: ModuleType, scenes: Tensors, answers: Tensor) -> Tensors:
    """Returns the slot models' labels. Each of two components has the five `ATTRIBUTES`."""
    by_slot = _rearranged(xp, scenes["entities"], xp.take(_places()[1], scenes["layout"], axis=0))
    candidates = _by_component(xp, scenes["entities"][:, 8:], scenes["layout"])
    ruled = xp.reshape(scenes["ruled"], (-1, 1, 2 * len(ATTRIBUTES)))
    departs = xp.reshape(_departures(xp, candidates, answers), (-1, 8, 2 * len(ATTRIBUTES)))
    return {
        "objects": xp.stack(_properties(xp, by_slot), axis=-1),
        "relations": marks(xp, ruled, len(RELATIONS)),
        "breaks": xp.logical_and(departs, ruled != ABSENT),
    }


def _departures(xp: ModuleType, candidates: Tensor, answers: Tensor) -> Tensor:
    """Marks where a candidate's component differs from the answer's: `(puzzles, 8, 2, 5)`."""
    occupied = xp.array(candidates != ABSENT, "int32")
    number = xp.sum(occupied, axis=-1)
    other_number = number != of_answer(xp, number, answers)
    departures = [other_number, xp.any(occupied != of_answer(xp, occupied, answers), axis=-1)]
    # With another number of entities, only the set of values can be held against the answer's.
    most = xp.where(other_number, 1, PLACES)[..., None]
    for values, count in zip(_properties(xp, candidates), _VALUES, strict=True):
        counts = tally(xp, values, count)
        differs = xp.minimum(counts, most) != xp.minimum(of_answer(xp, counts, answers), most)
        departures.append(xp.any(differs, axis=-1))
    return xp.stack(departures, axis=-1)


def _properties(xp: ModuleType, entities: Tensor) -> list[Tensor]:
    """Returns the type, the size and the colour of each entity."""
    # A table is several times as fast as dividing. Its first row is for `ABSENT`.
    return [xp.take(column, entities // len(ANGLES) + 1) for column in _PROPERTIES.T]


def _by_component(xp: ModuleType, entities: Tensor, layouts: Tensor) -> Tensor:
    """Turns the last axis, of places, into one of components and one of their slots."""
    rearranged = _rearranged(xp, entities, xp.take(_places()[0], layouts, axis=0))
    return xp.reshape(rearranged, (-1, entities.shape[1], 2, PLACES))


def _rearranged(xp: ModuleType, entities: Tensor, places: Tensor) -> Tensor:
    """Takes each puzzle's `places` from all its panels. The place `PLACES` is always empty."""
    count = entities.shape[1]
    padded = xp.concatenate([entities, xp.full_like(entities[..., :1], ABSENT)], axis=-1)
    panels = xp.reshape(xp.arange(xp.shape(entities)[0] * count, dtype="int32"), (-1, count, 1))
    return xp.take(padded, panels * (PLACES + 1) + places[:, None])


@cache
def _places() -> tuple[np.ndarray, np.ndarray]:
    """For each layout, the place of each component's slots, and of each of `ALL_SLOTS`."""
    by_component = np.full((len(LAYOUTS), 2, PLACES), PLACES, np.int32)
    by_slot = np.full((len(LAYOUTS), ALL_SLOTS), PLACES, np.int32)
    for row, layout in enumerate(LAYOUTS.values()):
        first_place = 0
        for part, component in enumerate(layout.components):
            slots = np.arange(len(component.boxes))
            by_component[row, part, slots] = first_place + slots
            by_slot[row, FIRST_SLOTS[component] + slots] = first_place + slots
            first_place += len(slots)
    return by_component.reshape(len(LAYOUTS), -1), by_slot
