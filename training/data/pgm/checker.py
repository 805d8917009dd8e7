"""Solves a scene from its objects alone, to check the generator.

It shares no logic with the generator and never reads a scene's rules or answer.
"""

from collections.abc import Sequence

from serving.formats.rules import PGM_RULES
from training.data.pgm.scene import ABSENT, Rule, Scene

Values = frozenset[int]


def find_rules(scene: Scene) -> list[Rule]:
    """Returns every triple that both complete rows, or both complete columns, follow.

    An attribute that is the same in all 16 panels follows no rule.
    """
    found, panels = [], _shown(scene)
    for name in PGM_RULES:
        dimension, relation = name.rsplit(" ", 1)
        shown = [panel[dimension] for panel in panels]
        if len(set(shown)) == 1:
            continue
        for columns in (False, True):
            if _follows(relation, _lines(shown[:9], columns)[:2]):
                found.append(Rule(dimension, relation, columns))
    return found


def fitting_candidates(scene: Scene) -> list[int]:
    """Returns the candidates that complete every rule found in the context."""
    fitting, panels = list(range(len(scene.shapes) - 8)), _shown(scene)
    for rule in find_rules(scene):
        shown = [panel[rule.dimension] for panel in panels]
        fitting = [
            candidate
            for candidate in fitting
            if _follows(rule.relation, _lines([*shown[:8], shown[8 + candidate]], rule.columns))
        ]
    return fitting


def _shown(scene: Scene) -> list[dict[str, Values]]:
    panels = []
    for slots, colors in zip(scene.shapes.tolist(), scene.lines.tolist(), strict=True):
        shapes = {slot: shape for slot, shape in enumerate(slots) if shape[0] != ABSENT}
        lines = {kind: color for kind, color in enumerate(colors) if color != ABSENT}
        values = {
            "shape type": [shape[0] for shape in shapes.values()],
            "shape size": [shape[1] // scene.step for shape in shapes.values()],
            "shape color": [shape[2] // scene.step for shape in shapes.values()],
            "shape number": [len(shapes)],
            "shape position": list(shapes),
            "line type": list(lines),
            "line color": [color // scene.step for color in lines.values()],
        }
        panels.append({dimension: frozenset(found) for dimension, found in values.items()})
    return panels


def _lines(grid: Sequence[Values], columns: bool) -> list[Sequence[Values]]:
    return [grid[i::3] if columns else grid[3 * i : 3 * i + 3] for i in range(3)]


def _follows(relation: str, lines: Sequence[Sequence[Values]]) -> bool:
    if relation == "XOR":
        return all(a.symmetric_difference(b) == c for a, b, c in lines)
    if relation == "OR":
        return all(a.union(b) == c for a, b, c in lines)
    if relation == "AND":
        return all(a.intersection(b) == c for a, b, c in lines)
    if relation == "progression":
        return all(len(a) == 1 and b == {min(a) + 1} and c == {min(a) + 2} for a, b, c in lines)
    return len(set(lines[0])) == 3 and all(set(line) == set(lines[0]) for line in lines)
