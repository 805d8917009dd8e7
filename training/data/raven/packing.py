"""RAVEN scenes as a few small integer arrays, which `device.py` draws and labels."""

from collections.abc import Sequence

import numpy as np

from serving.formats.rules import RAVEN_BITS
from training.data.raven.layouts import ANGLES, GREYS, LAYOUTS, SIZES
from training.data.raven.scene import DESCRIBING, Plan, Scene

ABSENT = -1
#: The most slots in a layout. Its places are its first component's slots, then its second's.
PLACES = 9
RELATIONS, ATTRIBUTES = RAVEN_BITS[:4], RAVEN_BITS[4:]
_LAYOUT_NUMBERS = {name: number for number, name in enumerate(LAYOUTS)}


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
    layouts = np.array([_LAYOUT_NUMBERS[scene.layout.name] for scene in scenes], np.int8)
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
