"""The attribute labels, made plainly from scenes. Those made from packed scenes must agree."""

from collections.abc import Sequence

import numpy as np

from serving.formats.rules import PGM_BITS, RAVEN_BITS
from training.data import pgm, raven
from training.data.pgm.scene import ABSENT, DIMENSIONS, LINE_TYPES, SLOTS
from training.data.raven.layouts import ALL_SLOTS, FIRST_SLOTS, GREYS, SIZES, TYPES
from training.data.raven.packing import shown_relations
from training.data.raven.scene import DESCRIBING, Group, Panel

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
    shown = pgm_bits(wrapped, lines[:, 8:])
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


def pgm_bits(shapes: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """Marks the values that each panel shows in every dimension.

    Args:
        shapes: `(..., 9, 3)`, as in `Scene`.
        lines: `(..., 6)`, as in `Scene`.

    Returns:
        Boolean `(..., ATTRIBUTE_BITS)`, in the order of `DIMENSIONS`.
    """
    occupied = shapes[..., 0] != ABSENT
    values = {
        "shape type": shapes[..., 0],
        "shape size": shapes[..., 1],
        "shape color": shapes[..., 2],
        "shape number": occupied.sum(-1, keepdims=True),
        "shape position": np.where(occupied, np.arange(SLOTS), ABSENT),
        "line type": np.where(lines != ABSENT, np.arange(len(LINE_TYPES)), ABSENT),
        "line color": lines,
    }
    bits = []
    for dimension, count in DIMENSIONS.items():
        # Shifting by one more than the value parks ABSENT in bit 0, which is dropped.
        present = np.bitwise_or.reduce(1 << (values[dimension].astype(np.int16) + 1), axis=-1)
        bits.append(present[..., None] & (2 << np.arange(count)) != 0)
    return np.concatenate(bits, axis=-1)


_SLOTS = 9
_SIZE, _COLOR, _NUMBER, _POSITION, _LEVELS = np.cumsum(
    [len(TYPES), len(SIZES), len(GREYS), _SLOTS, _SLOTS]
).tolist()
_WIDTH = _LEVELS + 4
ATTRIBUTE_BITS = 2 * _WIDTH


def raven_bits(panels: Sequence[Panel]) -> np.ndarray:
    """Describes each panel by `ATTRIBUTE_BITS` numbers from 0 to 1.

    Each of two components has bits for the types (5), sizes (6) and colours (10) that it
    shows, its number (9) and its slots (9). Its mean type, size and colour and its number
    follow as levels, on which progressions and sums are linear. A missing component is zero.
    """
    labels = np.zeros((len(panels), 2, _WIDTH), np.float32)
    marked, starts, levels = [], [], []
    for index, panel in enumerate(panels):
        for part, group in enumerate(panel):
            start, count = (2 * index + part) * _WIDTH, len(group)
            types = sizes = colors = 0
            for slot, kind, size, color, _ in group:
                marked += [start + kind, start + _SIZE + size, start + _COLOR + color]
                marked.append(start + _POSITION + slot)
                types, sizes, colors = types + kind, sizes + size, colors + color
            marked.append(start + _NUMBER + count - 1)
            starts.append(2 * index + part)
            levels += [types / count / 4, sizes / count / 5, colors / count / 9, count / _SLOTS]
    labels.reshape(-1)[marked] = 1
    labels.reshape(-1, _WIDTH)[starts, _LEVELS:] = np.reshape(levels, (-1, 4))
    return labels.reshape(len(panels), ATTRIBUTE_BITS)


def plain_labels(family, scenes, by_slot):
    if by_slot:
        return {"pgm": pgm_labels, "raven": raven_labels}[family](scenes)
    bits = [
        pgm_bits(x.shapes, x.lines) if family == "pgm" else raven_bits(x.panels) for x in scenes
    ]
    return {"attributes": np.stack(bits)}
