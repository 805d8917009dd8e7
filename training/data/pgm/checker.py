"""Solves a scene from its objects alone, to check the generator.

It shares no logic with the generator and never reads a scene's rules or answer.
"""

from collections.abc import Sequence

import numpy as np

from serving.formats.rules import PGM_RULES
from training.data.pgm.scene import ABSENT, Rule, Scene

Values = frozenset[int]

_NOTHING = frozenset([ABSENT])
_TRIPLES = [name.rsplit(" ", 1) for name in PGM_RULES]


def find_rules(scene: Scene) -> list[Rule]:
    """Returns every triple that both complete rows, or both complete columns, follow.

    An attribute that is the same in all 16 panels follows no rule.
    """
    return _rules_in(_shown(scene))


def fitting_candidates(scene: Scene) -> list[int]:
    """Returns the candidates that complete every rule found in the context."""
    fitting, by_dimension = list(range(len(scene.shapes) - 8)), _shown(scene)
    for rule in _rules_in(by_dimension):
        shown = by_dimension[rule.dimension]
        fitting = [
            candidate
            for candidate in fitting
            if _follows(rule.relation, _lines([*shown[:8], shown[8 + candidate]], rule.columns))
        ]
    return fitting


def _rules_in(by_dimension: dict[str, list[Values]]) -> list[Rule]:
    complete_lines = {
        dimension: {columns: _lines(shown[:9], columns)[:2] for columns in (False, True)}
        for dimension, shown in by_dimension.items()
        if len(set(shown)) > 1
    }
    return [
        Rule(dimension, relation, columns)
        for dimension, relation in _TRIPLES
        if dimension in complete_lines
        for columns, lines in complete_lines[dimension].items()
        if _follows(relation, lines)
    ]


def _shown(scene: Scene) -> dict[str, list[Values]]:
    """Returns the set of values that each panel shows, for each dimension."""
    occupied, drawn = scene.shapes[..., 0] != ABSENT, scene.lines != ABSENT
    # Each array has a row for each panel. Dividing by the step leaves `ABSENT` as it is.
    values = {
        "shape type": scene.shapes[..., 0],
        "shape size": scene.shapes[..., 1] // scene.step,
        "shape color": scene.shapes[..., 2] // scene.step,
        "shape number": occupied.sum(axis=1, keepdims=True),
        "shape position": np.where(occupied, np.arange(occupied.shape[1]), ABSENT),
        "line type": np.where(drawn, np.arange(drawn.shape[1]), ABSENT),
        "line color": scene.lines // scene.step,
    }
    return {
        dimension: [frozenset(row) - _NOTHING for row in rows.tolist()]
        for dimension, rows in values.items()
    }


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
