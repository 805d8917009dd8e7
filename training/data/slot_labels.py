"""A generated scene's attribute labels, as the slot models learn from them.

`objects` is `(16, slots, 3)`: the type, size and colour in each slot, or -1. `relations` is
`(directions, attributes, relations)` and marks the rules that the pictures show. `breaks` is
`(8, attributes)` and marks where each candidate departs from such a rule.
"""

from collections.abc import Sequence

import numpy as np

from serving.formats.rules import PGM_BITS, RAVEN_BITS
from training.data import pgm, raven
from training.data.pgm.scene import ABSENT, DIMENSIONS, attribute_labels
from training.data.raven.layouts import ALL_SLOTS, FIRST_SLOTS
from training.data.raven.packing import shown_relations
from training.data.raven.scene import DESCRIBING, Group

_PGM_RELATIONS, _RAVEN_RELATIONS, _RAVEN_ATTRIBUTES = PGM_BITS[7:], RAVEN_BITS[:4], RAVEN_BITS[4:]
_STARTS = np.cumsum([0, *DIMENSIONS.values()])[:-1]


def pgm_labels(scenes: Sequence[pgm.Scene]) -> dict[str, np.ndarray]:
    """Lines follow the nine shapes, and have only a colour."""
    shapes = np.stack([scene.shapes for scene in scenes])
    lines = np.stack([scene.lines for scene in scenes])
    line_objects = np.full((*lines.shape, 3), ABSENT, np.int8)
    line_objects[..., 2] = lines
    relations = np.zeros((len(scenes), 2, len(DIMENSIONS), len(_PGM_RELATIONS)), bool)
    for marks, scene in zip(relations, scenes, strict=True):
        for dimension, relation, columns in scene.rules:
            marks[
                int(columns), list(DIMENSIONS).index(dimension), _PGM_RELATIONS.index(relation)
            ] = 1
    # Some readings shift all sizes up by one, to an eleventh that has no bit of its own. Such a
    # puzzle never has the first size, so the two can share a bit.
    wrapped = shapes[:, 8:].copy()
    wrapped[..., 1][wrapped[..., 1] == 10] = 0
    shown = attribute_labels(wrapped, lines[:, 8:])
    right = shown[np.arange(len(scenes)), [scene.answer for scene in scenes]]
    differs = np.logical_or.reduceat(shown != right[:, None], _STARTS, axis=-1)
    return {
        "objects": np.concatenate([shapes, line_objects], axis=2),
        "relations": relations,
        "breaks": differs & relations.max(axis=(1, 3))[:, None],
    }


def raven_labels(scenes: Sequence[raven.Scene]) -> dict[str, np.ndarray]:
    """Each of two components has a number, position, type, size and colour."""
    count, width = len(scenes), len(_RAVEN_ATTRIBUTES)
    objects = np.full((count, 16, ALL_SLOTS, 3), ABSENT, np.int8)
    relations = np.zeros((count, 1, 2 * width, len(_RAVEN_RELATIONS)), bool)
    breaks = np.zeros((count, 8, 2 * width), bool)
    entities = []
    for index, scene in enumerate(scenes):
        for part, (component, plan) in enumerate(
            zip(scene.layout.components, scene.plans, strict=True)
        ):
            first, groups = FIRST_SLOTS[component], [x[part] for x in scene.panels]
            entities += [
                (index, panel, first + entity[0], *entity[1:4])
                for panel, group in enumerate(groups)
                for entity in group
            ]
            for offset, relation in enumerate(shown_relations(plan)):
                if relation != ABSENT:
                    attribute, name = part * width + offset, _RAVEN_ATTRIBUTES[offset]
                    relations[index, 0, attribute, relation] = 1
                    breaks[index, :, attribute] = _departures(groups[8:], scene.answer, name)
    table = np.array(entities)
    objects[table[:, 0], table[:, 1], table[:, 2]] = table[:, 3:]
    return {"objects": objects, "relations": relations, "breaks": breaks}


def _departures(groups: Sequence[Group], answer: int, attribute: str) -> list[bool]:
    if attribute == "number":
        return [len(group) != len(groups[answer]) for group in groups]
    field = ("position", *DESCRIBING).index(attribute)
    shown = [sorted([entity[field] for entity in group]) for group in groups]
    right = shown[answer]
    # With another number of entities, only the set of values can be held against the answer's.
    return [x != right if len(x) == len(right) else set(x) != set(right) for x in shown]
