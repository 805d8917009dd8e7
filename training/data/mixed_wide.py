"""Wide drawn puzzles, RAVEN and PGM-like ones in one source, with their rules in the same words."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from serving.formats.rules import PGM_RULES, PLAIN_ATTRIBUTES, RAVEN_BITS, RAVEN_RULES
from training.data import pgm, raven
from training.data.dice import Dice
from training.data.drawn.source import GeneratedWide
from training.data.drawn.wide import generator as wide
from training.data.drawn.wide.naming import Rule, constancy_of
from training.data.drawn.wide.values import Series, series_of_sets
from training.data.mixed import GeneratedMixed, shrunk
from training.data.pgm.scene import DIMENSIONS
from training.data.slot_labels import pgm_labels, raven_labels
from training.data.workers import Arrays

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
_RAVEN_WIDTH = raven.scene.ATTRIBUTE_BITS
_NO_ATTRIBUTES = np.full((16, _RAVEN_WIDTH + pgm.scene.ATTRIBUTE_BITS), -1, np.float32)


class Picture(NamedTuple):
    """A puzzle of one of the two datasets, with what training reads of a `WideScene`."""

    panels: tuple[np.ndarray, np.ndarray]
    answer: int
    rules: set[Rule]
    unknown: set[Rule]
    broken: list[set[str]]
    series: list[Series]
    categories: set[str]
    attributes: np.ndarray

    def draw(self) -> tuple[np.ndarray, ...]:
        return tuple(np.repeat(x[..., None], 3, axis=-1) for x in self.panels)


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
    panels = shrunk(raven.draw(scene.layout, scene.panels))
    broken = _in_words(raven_labels([scene]), RAVEN_BITS[4:] * 2)
    shown = _NO_ATTRIBUTES.copy()
    shown[:, :_RAVEN_WIDTH] = raven.scene.attribute_labels(scene.panels)
    series = []
    for groups in zip(*scene.panels, strict=True):
        series.append(Series("number", [*map(len, groups)], evenly_spaced=True))
        for field, name in enumerate(("position", *raven.scene.DESCRIBING)):
            sets = ([entity[field] for entity in group] for group in groups)
            series.append(series_of_sets(_plain(name), sets, evenly_spaced=name != "position"))
    return Picture(panels, scene.answer, rules, unknown, broken, series, categories, shown)


def _pgm(scene: pgm.Scene) -> Picture:
    rules = set()
    for dimension, relation, columns in scene.rules:
        rules.add(Rule(_plain(dimension), _plain(relation), columns))
    unknown = constancy_of(PLAIN_ATTRIBUTES) | {x._replace(columns=not x.columns) for x in rules}
    categories = {f"PGM-like {name}" for rule in scene.rules for name in _PGM_TOPICS[rule.name]}
    panels = shrunk(pgm.draw(scene.shapes, scene.lines, scene.line_order))
    broken = _in_words(pgm_labels([scene]), DIMENSIONS)
    shown = _NO_ATTRIBUTES.copy()
    shown[:, _RAVEN_WIDTH:] = pgm.scene.attribute_labels(scene.shapes, scene.lines)
    by_dimension = np.split(shown[:, _RAVEN_WIDTH:], np.cumsum([*DIMENSIONS.values()])[:-1], axis=1)
    series = [
        series_of_sets(_plain(name), map(np.flatnonzero, bits), name in _PGM_EVENLY_SPACED)
        for name, bits in zip(DIMENSIONS, by_dimension, strict=True)
    ]
    return Picture(panels, scene.answer, rules, unknown, broken, series, categories, shown)


def _plain(name: str) -> str:
    word = name.removeprefix("shape ")
    return _PLAIN.get(word, word)


def _in_words(labels: dict[str, np.ndarray], attributes: Iterable[str]) -> list[set[str]]:
    """Returns the attributes that each candidate breaks, from one scene's slot labels."""
    return [set(map(_plain, compress(attributes, marks))) for marks in labels["breaks"][0]]


class GeneratedWideMix(GeneratedWide):
    family = "mixed"
    generator_type = WideMixGenerator

    def __init__(self, generator: WideMixGenerator, *args: Any, **kwargs: Any) -> None:
        super().__init__(generator, *args, **kwargs)
        self.sizes = {"train": 4_000_000, "val": 30_000, "test": 30_000}
        self.categories, of_drawings = CATEGORIES, self.description
        self._describe("generated drawn, RAVEN and PGM-like puzzles", VERSION, "seed")
        self.description = of_drawings | self.description
        self.label_bits |= {"attributes": _NO_ATTRIBUTES.shape[1]}

    def _pictures(self, scenes: Sequence[Any]) -> Arrays:
        shown = [x.attributes if isinstance(x, Picture) else _NO_ATTRIBUTES for x in scenes]
        return {**super()._pictures(scenes), "attributes": np.stack(shown)}

    def group_names(self, split: str, count: int) -> Iterator[dict[str, set[str]]]:
        for index in range(count):
            yield {"part": {PARTS[index % len(PARTS)]}}


VARIANTS: dict[str, Any] = {"rich": GeneratedMixed, "wide": GeneratedWideMix}
