"""Labels packed RAVEN scenes in `keras.ops`, as the host does in NumPy."""

from functools import cache

import numpy as np
from keras import ops

from training.data.lookups import Tensor, Tensors, look_up, marks, of_answer
from training.data.raven.layouts import ALL_SLOTS, ANGLES, FIRST_SLOTS, GREYS, LAYOUTS, SIZES, TYPES
from training.data.raven.packing import ABSENT, ATTRIBUTES, PLACES, RELATIONS
from training.data.raven.scene import ATTRIBUTE_BITS

#: How many types, sizes and colours there are.
_VALUES = (len(TYPES), len(SIZES), len(GREYS))


def attribute_labels(scenes: Tensors) -> Tensors:
    """Returns `attributes`, as `scene.attribute_labels` does."""
    entities = _by_component(scenes["entities"], scenes["layout"])  # (puzzles, 16, 2, 9)
    occupied, properties = entities != ABSENT, _properties(entities)
    number = ops.sum(ops.cast(occupied, "int32"), axis=-1)
    bits, levels = [], []
    for values, count in zip(properties, _VALUES, strict=True):
        bits.append(ops.any(marks(values, count), axis=-2))
        total = ops.cast(ops.sum(ops.maximum(values, 0), axis=-1), "float32")
        levels.append(total / ops.cast(ops.maximum(number, 1) * (count - 1), "float32"))
    bits += [marks(number - 1, PLACES), occupied]
    levels.append(ops.cast(number, "float32") / PLACES)
    parts = [ops.cast(ops.concatenate(bits, axis=-1), "float32"), ops.stack(levels, axis=-1)]
    return {"attributes": ops.reshape(ops.concatenate(parts, axis=-1), (-1, 16, ATTRIBUTE_BITS))}


def slot_labels(scenes: Tensors, answers: Tensor) -> Tensors:
    """Returns `objects`, `relations` and `breaks`, as `slot_labels.raven_labels` does."""
    by_slot = _rearranged(scenes["entities"], look_up(_places()[1], scenes["layout"]))
    candidates = _by_component(scenes["entities"][:, 8:], scenes["layout"])
    ruled = ops.reshape(scenes["ruled"], (-1, 1, 2 * len(ATTRIBUTES)))
    departs = ops.reshape(_departures(candidates, answers), (-1, 8, 2 * len(ATTRIBUTES)))
    return {
        "objects": ops.stack(_properties(by_slot), axis=-1),
        "relations": marks(ruled, len(RELATIONS)),
        "breaks": ops.logical_and(departs, ruled != ABSENT),
    }


def _departures(candidates: Tensor, answers: Tensor) -> Tensor:
    """Marks where a candidate's component differs from the answer's: `(puzzles, 8, 2, 5)`."""
    occupied = ops.cast(candidates != ABSENT, "int32")
    number = ops.sum(occupied, axis=-1)
    other_number = number != of_answer(number, answers)
    departures = [other_number, ops.any(occupied != of_answer(occupied, answers), axis=-1)]
    for values, count in zip(_properties(candidates), _VALUES, strict=True):
        tally = ops.sum(ops.cast(marks(values, count), "int32"), axis=-2)
        # With another number of entities, only the set of values can be held against the answer's.
        most = ops.where(other_number, 1, PLACES)[..., None]
        differs = ops.minimum(tally, most) != ops.minimum(of_answer(tally, answers), most)
        departures.append(ops.any(differs, axis=-1))
    return ops.stack(departures, axis=-1)


def _properties(entities: Tensor) -> list[Tensor]:
    """Returns the type, the size and the colour of each entity."""
    unturned = entities // len(ANGLES)
    shapes, colors = unturned // len(GREYS), unturned % len(GREYS)
    properties = (shapes // len(SIZES), shapes % len(SIZES), colors)
    return [ops.where(entities == ABSENT, ABSENT, values) for values in properties]


def _by_component(entities: Tensor, layouts: Tensor) -> Tensor:
    """Turns the last axis, of places, into one of components and one of their slots."""
    rearranged = _rearranged(entities, look_up(_places()[0], layouts))
    return ops.reshape(rearranged, (-1, entities.shape[1], 2, PLACES))


def _rearranged(entities: Tensor, places: Tensor) -> Tensor:
    """Takes each puzzle's `places` from all its panels. The place `PLACES` is always empty."""
    count = entities.shape[1]
    padded = ops.pad(entities, ((0, 0), (0, 0), (0, 1)), constant_values=ABSENT)
    panels = ops.reshape(ops.arange(ops.shape(entities)[0] * count, dtype="int32"), (-1, count, 1))
    return look_up(ops.reshape(padded, (-1,)), panels * (PLACES + 1) + places[:, None])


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
