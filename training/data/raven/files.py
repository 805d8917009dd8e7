"""RAVEN scenes as the official files: their names, their arrays, and the XML beside each."""

import json
import math
import re
from pathlib import PurePosixPath
from xml.etree import ElementTree

import numpy as np

from serving.formats.puzzle import PANEL_SIDE
from serving.formats.rules import RAVEN_BITS, RAVEN_LAYOUTS, raven_meta_target
from training.data.raven.drawing import draw, sprite
from training.data.raven.layouts import (
    ANGLES,
    GREYS,
    LAYOUTS,
    SIZES,
    TYPES,
    Component,
    centre,
    corners,
    extent,
)
from training.data.raven.regimes import NEUTRAL, REGIMES
from training.data.raven.scene import Entity, Group, Plan, Rule, Scene

_OUTLINE_WIDTH = 3
_DATASETS = {"i-raven": "I-RAVEN", "raven": "RAVEN-10000", "raven-fair": "RAVEN-F"}
#: The top folder of each variant and regime.
_ROOTS = {
    (variant, regime): name if regime == NEUTRAL else f"{name}-{regime}"
    for variant, name in _DATASETS.items()
    for regime in REGIMES
}
_REGIME_OF_ROOT = {root: regime for (_, regime), root in _ROOTS.items()}
#: The last digits of the numbers in each split's file names.
_DIGITS = {"train": range(6), "val": range(6, 8), "test": range(8, 10)}
_STRUCTURE_BITS = (
    *("Singleton", "Left_Right", "Up_Down", "Out_In"),
    *("Left", "Right", "Up", "Down", "Out", "In", "Grid"),
    *("Center_Single", "Distribute_Four", "Distribute_Nine"),
    *(f"{side}_Center_Single" for side in ("Left", "Right", "Up", "Down", "Out", "In")),
    "In_Distribute_Four",
)


def to_arrays(scene: Scene) -> dict[str, np.ndarray]:
    """Returns RAVEN's seven keys. `predict`, there a symbolic solver's pick, is the answer."""
    rules = [rule.name for plan in scene.plans for rule in plan.rules]
    matrix = np.zeros((8, len(RAVEN_BITS)), np.uint8)
    matrix[: len(rules)] = [raven_meta_target([rule]) for rule in rules]
    parts = (node for c in scene.layout.components for node in (c.name, c.arrangement, "/", "/"))
    structure = ["Scene", scene.layout.structure, *parts, "/", "/"]
    return {
        "image": draw(scene.layout, scene.panels),
        "target": np.array(scene.answer, np.int64),
        "predict": np.array(scene.answer, np.int64),
        "meta_matrix": matrix,
        "meta_target": matrix.max(axis=0),
        "structure": np.array(structure, "S"),
        "meta_structure": np.array([node in structure for node in _STRUCTURE_BITS], np.uint8),
    }


def path_of(variant: str, split: str, index: int, regime: str = NEUTRAL) -> PurePosixPath:
    """Numbers the files of each layout so that the last digit tells the split."""
    turn, layout = divmod(index, len(LAYOUTS))
    tens, place = divmod(turn, len(digits := _DIGITS[split]))
    name = f"RAVEN_{10 * tens + digits[place]}_{split}.npz"
    return PurePosixPath(_ROOTS[variant, regime], list(LAYOUTS)[layout], name)


def regime_of(path: str) -> str | None:
    """Returns the regime that a file's path names, as `I-RAVEN-attributeless-size/LAYOUT/` does."""
    # In an archive, a colon comes before the first folder.
    parts = re.split(r"[/\\:]", path)
    return _REGIME_OF_ROOT.get(parts[-3]) if len(parts) >= 3 else None


def parse_xml(text: str | bytes, answer: int) -> Scene:
    """Returns the scene that an XML file describes. Its npz file holds the answer."""
    root = ElementTree.fromstring(text)
    nodes = [panel.findall(".//Layout") for panel in root.iter("Panel")]
    (telling,) = {node.attrib["name"] for node in nodes[0]}.intersection(RAVEN_LAYOUTS)
    layout = LAYOUTS[RAVEN_LAYOUTS[telling]]
    plans = tuple(
        Plan(
            tuple(Rule(r.attrib["attr"].lower(), r.attrib["name"].lower()) for r in rules),
            int(node.attrib["Uniformity"]),
        )
        for rules, node in zip(root.iter("Rule_Group"), nodes[0], strict=True)
    )
    panels = tuple(tuple(map(_read_group, layout.components, panel)) for panel in nodes)
    changes = tuple(
        tuple((int(x.attrib["component_id"]), x.attrib["name"].lower()) for x in candidate)
        for candidate in root.iter("Candidate")
    )
    return Scene(layout, plans, panels, answer, changes or None)


def _read_group(component: Component, node: ElementTree.Element) -> Group:
    return tuple(
        Entity(
            component.boxes.index(tuple(json.loads(entity.attrib["bbox"]))),
            int(entity.attrib["Type"]) - 1,
            *(int(entity.attrib[name]) for name in ("Size", "Color", "Angle")),
        )
        for entity in node
    )


def to_xml(scene: Scene) -> bytes:
    """Describes a scene with the official elements and attributes."""
    add, root = ElementTree.SubElement, ElementTree.Element("Data")
    panels = add(root, "Panels")
    for panel in scene.panels:
        structure = add(add(panels, "Panel"), "Struct", name=scene.layout.structure)
        for part, component in enumerate(scene.layout.components):
            node = add(
                add(structure, "Component", id=str(part), name=component.name),
                "Layout",
                Number=str(len(panel[part]) - 1),
                Position=json.dumps(component.boxes),
                Uniformity=str(scene.plans[part].uniformity),
                name=component.arrangement,
            )
            for entity in panel[part]:
                add(node, "Entity", _describe(component, entity))
    rules = add(root, "Rules")
    for part, plan in enumerate(scene.plans):
        group = add(rules, "Rule_Group", id=str(part))
        for rule in plan.rules:
            add(group, "Rule", attr=rule.attribute.title(), name=rule.relation.title())
    if scene.changes is not None:
        modified = add(root, "Modified_attributes")
        for index, changes in enumerate(scene.changes):
            candidate = add(modified, "Candidate", id=str(index))
            for part, attribute in changes:
                add(candidate, "Attribute", component_id=str(part), name=attribute.title())
    return ElementTree.tostring(root)


def _describe(component: Component, entity: Entity) -> dict[str, str]:
    return {
        "Angle": str(entity.angle),
        "Color": str(entity.color),
        "Size": str(entity.size),
        "Type": str(entity.type + 1),
        "bbox": json.dumps(component.boxes[entity.slot]),
        "mask": _mask(component, entity),
        "real_bbox": json.dumps(_tight_box(component, entity)),
    }


def _mask(component: Component, entity: Entity) -> str:
    """Lists the start, counted from 1, and the length of each run of wholly covered pixels."""
    black = entity._replace(color=len(GREYS) - 1)
    top, left, pixels = sprite(component.unit, *black[1:])
    row, column = centre(component.boxes[entity.slot])
    rows, columns = np.nonzero(np.diff(pixels == 0, axis=1, prepend=False, append=False))
    runs = (rows + row + top) * PANEL_SIDE + columns + column + left + 1
    runs[1::2] -= runs[::2]
    return json.dumps(runs.tolist(), separators=(",", ":"))


def _tight_box(component: Component, entity: Entity) -> list[float]:
    """Returns the centre and the sides of the box around the turned outline, row first."""
    if TYPES[entity.type] == "circle":
        points = np.array([[-1, -1], [1, 1]]) * component.unit * SIZES[entity.size]
    else:
        cos, sin = (f(math.radians(ANGLES[entity.angle])) for f in (math.cos, math.sin))
        upright = corners(entity.type, extent(component.unit, entity.type, entity.size))
        points = np.array([(y * cos - x * sin, x * cos + y * sin) for x, y in upright])
    low, high = points.min(axis=0), points.max(axis=0)
    middle = (low + high) / 2 + centre(component.boxes[entity.slot])
    return (np.append(middle, high - low + _OUTLINE_WIDTH) / PANEL_SIDE).round(4).tolist()
