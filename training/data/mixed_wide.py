"""Wide drawn puzzles, RAVEN and PGM-like ones together, with their rules in the same words."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import compress

import numpy as np

from serving.formats.fitting import to_rgb
from serving.formats.rules import PGM_RULES, PLAIN_ATTRIBUTES, RAVEN_BITS, RAVEN_RULES
from training.data import pgm, raven
from training.data.dice import Dice
from training.data.drawn.wide import generator as wide
from training.data.drawn.wide.labels import Rule, Series, constancy_of
from training.data.mixed import Picture, shrunk
from training.data.pgm import packing as pgm_packing
from training.data.pgm.scene import DIMENSIONS
from training.data.raven import packing as raven_packing

#: Part of every dataset's fingerprint. Raise it when any puzzle or picture changes.
VERSION = 3
#: Validation and test puzzles take these in turn. Training has no puzzle of the last two.
PARTS = ("drawn", "RAVEN", "PGM-like", *wide.NOVELTIES)
#: Each rule's dimension and relation, such as `shape size` and `XOR`.
_PGM_TOPICS = {rule: rule.rsplit(" ", 1) for rule in PGM_RULES}
_PGM_EVENLY_SPACED = ("shape size", "shape color", "shape number", "line color")
#: Sampled uniformly, these give 70% drawn puzzles, 18% RAVEN and 12% PGM-like ones.
CATEGORIES = (
    *wide.CATEGORIES,
    *(f"RAVEN {name}" for name in RAVEN_RULES),
    *sorted({f"PGM-like {name}" for names in _PGM_TOPICS.values() for name in names}),
)
#: The plain words for the two datasets' own.
_PLAIN = {
    **{"type": "shape", "color": "fill", "line type": "parts", "line color": "fill"},
    **{"constant": "constancy", "distribute_three": "distribution"},
    "consistent_union": "distribution",
}
#: The label `attributes` has RAVEN's and then PGM's. Those of another family are -1, for unknown.
_RAVEN_WIDTH = raven_packing.ATTRIBUTE_BITS
WIDTH = _RAVEN_WIDTH + pgm.scene.ATTRIBUTE_BITS
UNKNOWN = np.full((16, WIDTH), -1, np.float32)


@dataclass(frozen=True)
class WideMixGenerator:
    """A seeded source of puzzles. The seed, the split and the index determine one."""

    seed: int = 0

    def scene(self, split: str, index: int, rule: str | None = None) -> Picture | wide.WideScene:
        dice = Dice("mixed", VERSION, self.seed, split, index)
        rule = rule or (dice.pick(CATEGORIES) if split == "train" else PARTS[index % len(PARTS)])
        family, _, wanted = rule.partition(" ")
        if family == "RAVEN":
            return _raven(raven.RavenGenerator(seed=self.seed).scene(split, index, wanted or None))
        if family == "PGM-like":
            triple = (
                dice.pick([x for x in PGM_RULES if wanted in _PGM_TOPICS[x]]) if wanted else None
            )
            return _pgm(pgm.PgmGenerator(seed=self.seed).scene(split, index, triple))
        return wide.WideGenerator(self.seed).scene(split, index, None if rule == "drawn" else rule)


def _raven(scene: raven.Scene) -> Picture:
    """A constant rule may be noise, which the pictures do not show."""
    rules, unknown = set(), constancy_of(PLAIN_ATTRIBUTES)
    for plan in scene.plans:
        for attribute, relation, step in plan.rules:
            if relation == "constant" and not plan.uniform and attribute != "number/position":
                continue
            if (attribute, relation) == ("position", "arithmetic"):
                relation = "OR" if step > 0 else "difference"
            for word in attribute.split("/"):
                rule = Rule(_plain(word), _plain(relation), False)
                rules.add(rule)
                unknown.add(rule._replace(columns=True))
    categories = {f"RAVEN {name}" for name in scene.rule_names}
    panels = _in_colour(raven.draw(scene.layout, scene.panels))
    packed, shown = raven_packing.pack([scene]), UNKNOWN.copy()
    shown[:, :_RAVEN_WIDTH] = raven_packing.attribute_labels(np, packed)[0]
    breaks = raven_packing.slot_labels(np, packed, np.array([scene.answer]))["breaks"][0]
    broken = [set(map(_plain, compress(RAVEN_BITS[4:] * 2, marks))) for marks in breaks]
    series = []
    for groups in zip(*scene.panels, strict=True):
        series.append(Series("number", [*map(len, groups)], evenly_spaced=True))
        for field, name in enumerate(("position", *raven.scene.DESCRIBING)):
            sets = ([entity[field] for entity in group] for group in groups)
            series.append(_series_of_sets(_plain(name), sets, evenly_spaced=name != "position"))
    return Picture(*panels, scene.answer, rules, categories, shown, unknown, broken, series)


def _pgm(scene: pgm.Scene) -> Picture:
    rules = set()
    for dimension, relation, columns in scene.rules:
        rules.add(Rule(_plain(dimension), _plain(relation), columns))
    unknown = constancy_of(PLAIN_ATTRIBUTES) | {x._replace(columns=not x.columns) for x in rules}
    categories = {f"PGM-like {name}" for rule in scene.rules for name in _PGM_TOPICS[rule.name]}
    panels = _in_colour(pgm.draw(scene.shapes, scene.lines, scene.line_order))
    packed, shown = pgm_packing.pack([scene]), UNKNOWN.copy()
    shown[:, _RAVEN_WIDTH:] = pgm_packing.attribute_labels(np, packed)[0]
    breaks = pgm_packing.slot_labels(np, packed, np.array([scene.answer]))["breaks"][0]
    broken = [set(map(_plain, compress(DIMENSIONS, marks))) for marks in breaks]
    by_dimension = np.split(shown[:, _RAVEN_WIDTH:], np.cumsum([*DIMENSIONS.values()])[:-1], axis=1)
    series = [
        _series_of_sets(_plain(name), map(np.flatnonzero, bits), name in _PGM_EVENLY_SPACED)
        for name, bits in zip(DIMENSIONS, by_dimension, strict=True)
    ]
    return Picture(*panels, scene.answer, rules, categories, shown, unknown, broken, series)


def _plain(name: str) -> str:
    word = name.removeprefix("shape ")
    return _PLAIN.get(word, word)


def _in_colour(panels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    context, candidates = shrunk(panels)
    return to_rgb(context), to_rgb(candidates)


def _series_of_sets(word: str, sets: Iterable[Iterable[int]], evenly_spaced: bool) -> Series:
    """For shapes that may differ within a panel. Levels need one value in each."""
    values = [tuple(sorted(set(x))) for x in sets]
    if evenly_spaced and all(len(x) == 1 for x in values):
        return Series(word, [x for (x,) in values], evenly_spaced=True)
    return Series(word, values)
