"""Matrices of line drawings in no fixed style. `training.puzzles` trains on the `wide` ones."""

from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from serving.formats.puzzle import CONTEXT_PANELS, MATRIX_SHAPES
from serving.formats.rules import PLAIN_ATTRIBUTES, PLAIN_RELATIONS
from training.data.drawn import SIDE
from training.data.drawn import generator as simple
from training.data.drawn.rich import generator as rich
from training.data.drawn.rules import RICH_RULES
from training.data.drawn.wide import generator as wide
from training.data.drawn.wide.labels import break_label, rule_label, value_label
from training.data.families.family import Family, Versions
from training.data.generated import GeneratedPuzzles, marked
from training.data.source import Arrays, PuzzleRequest

#: In the variant `rich`, the label `rules` has a bit for each of these.
DIRECTED_RULES = tuple((rule, by_columns) for by_columns in (False, True) for rule in RICH_RULES)


class GeneratedDrawn(GeneratedPuzzles):
    family, title, version = "drawn", "generated drawn puzzles", simple.VERSION
    generator_type: type = simple.DrawnGenerator
    categories, recorded = simple.CATEGORIES, ("seed",)
    facts: Mapping[str, Any] = {"context_panels": sorted(MATRIX_SHAPES)}
    sizes: Mapping[str, int] = {"train": 160_000, "val": 20_000, "test": 20_000}

    def make(self, requests: Sequence[PuzzleRequest]) -> Arrays:
        """Fills contexts and candidates up with white, and counts the real ones."""
        scenes = self._generate(requests)
        drawn, labels = [scene.draw() for scene in scenes], list(map(self._labels, scenes))
        shape = (len(scenes), CONTEXT_PANELS + simple.MOST_CANDIDATES, *drawn[0][0].shape[1:])
        panels = np.full(shape, 255, np.uint8)
        for row, (context, candidates) in zip(panels, drawn, strict=True):
            row[: len(context)] = context
            row[CONTEXT_PANELS:][: len(candidates)] = candidates
        return {
            "panels": panels,
            "context_count": np.array([len(scene.context) for scene in scenes], np.int32),
            "candidate_count": np.array([len(scene.candidates) for scene in scenes], np.int32),
            "answers": np.array([scene.answer for scene in scenes], np.int8),
            "membership": marked([scene.categories for scene in scenes], self.categories),
            **{name: np.stack([own[name] for own in labels]) for name in labels[0]},
        }

    def summarise(self, requests: Sequence[PuzzleRequest]) -> Arrays:
        puzzles = [scene.categories for scene in self._generate(requests)]
        return {"membership": marked(puzzles, self.categories)}

    def arrays(self, scene: Any) -> Arrays:
        context, candidates = scene.draw()
        labels = {"target": np.array(scene.answer), "category": np.array(scene.first_rule)}
        return {"context": context, "candidates": candidates, **labels}

    def path(self, split: str, index: int) -> PurePosixPath:
        return PurePosixPath("drawn", f"drawn_{index}_{split}.npz")

    def _labels(self, scene: Any) -> Arrays:
        """Returns one puzzle's labels beyond the answer."""
        return {}


class GeneratedRich(GeneratedDrawn):
    """The variant `rich`, whose puzzles are also labelled with their rules."""

    generator_type: type = rich.RichGenerator
    categories, version = rich.CATEGORIES, rich.VERSION
    label_bits: Mapping[str, int] = {"rules": len(DIRECTED_RULES)}
    facts: Mapping[str, Any] = {
        **GeneratedDrawn.facts,
        "variant": "rich",
        "rule_names": list(RICH_RULES),
    }

    def _labels(self, scene: Any) -> Arrays:
        return {"rules": np.array([rule in scene.rules for rule in DIRECTED_RULES], np.int8)}


class GeneratedWide(GeneratedDrawn):
    """The variant `wide`, in colour, whose rule labels name their attributes."""

    generator_type: type = wide.WideGenerator
    categories, version = wide.CATEGORIES, wide.VERSION
    label_bits: Mapping[str, int] = {"rules": len(rule_label((), ()))}
    facts: Mapping[str, Any] = {
        **GeneratedDrawn.facts,
        "variant": "wide",
        "colour": True,
        "rule_attributes": list(PLAIN_ATTRIBUTES),
        "rule_names": list(PLAIN_RELATIONS),
    }

    def _labels(self, scene: Any) -> Arrays:
        return {
            "rules": rule_label(scene.rules, scene.unknown),
            "breaks": break_label(scene.broken),
            "values": value_label(scene.series, len(scene.context)),
        }


VARIANTS = {"simple": GeneratedDrawn, "rich": GeneratedRich, "wide": GeneratedWide}

FAMILY = Family(
    name="drawn",
    generate=lambda variant="simple", **arguments: VARIANTS[variant].open(**arguments),
    side=SIDE,
    # `wide` needs colour, which `load` does not give. Runs on `simple` record no variant.
    variants=Versions(tuple(VARIANTS), "simple"),
    as_files=True,
)
