"""All our generators' puzzles together, on which the shipped `general` is trained."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from training.data import mixed, mixed_wide
from training.data.families.drawn import GeneratedRich, GeneratedWide
from training.data.families.family import Family, Versions
from training.data.generated import GeneratedPuzzles, ScenePuzzles
from training.data.lookups import Tensor, Tensors
from training.data.source import Arrays, PuzzleRequest


class _Mix(GeneratedPuzzles):
    """Its validation and test puzzles take the `parts` in turn."""

    family, title = "mixed", "generated drawn, RAVEN and PGM-like puzzles"
    parts: tuple[str, ...]

    def group_names(self, split: str, count: int) -> Iterator[dict[str, set[str]]]:
        for index in range(count):
            yield {"part": {self.parts[index % len(self.parts)]}}


class GeneratedMixed(_Mix, GeneratedRich, ScenePuzzles):
    """These puzzles have no shorter description than their pixels, so those are their scenes."""

    generator_type, version = mixed.MixedGenerator, mixed.VERSION
    categories, parts = mixed.CATEGORIES, mixed.PARTS
    sizes: Mapping[str, int] = {"train": 400_000, "val": 30_000, "test": 30_000}
    label_bits: Mapping[str, int] = {**GeneratedRich.label_bits, "attributes": mixed.LEVELS}
    facts: Mapping[str, Any] = {k: x for k, x in GeneratedRich.facts.items() if k != "variant"}
    scene_inputs, side = ("panels", "context_count"), mixed.SIDE
    usual_set = 100_000  # 10 GB

    def summarise(self, requests: Sequence[PuzzleRequest]) -> Arrays:
        return self.make(requests)

    def render(self, scenes: Tensors) -> Tensor:
        from keras import ops  # workers never load Keras

        return ops.cast(scenes["panels"], "uint8")

    def _labels(self, scene: Any) -> Arrays:
        return {**super()._labels(scene), "attributes": scene.attributes}


class GeneratedWideMix(_Mix, GeneratedWide):
    generator_type, version = mixed_wide.WideMixGenerator, mixed_wide.VERSION
    categories, parts = mixed_wide.CATEGORIES, mixed_wide.PARTS
    sizes: Mapping[str, int] = {"train": 4_000_000, "val": 30_000, "test": 30_000}
    label_bits: Mapping[str, int] = {**GeneratedWide.label_bits, "attributes": mixed_wide.WIDTH}

    def _labels(self, scene: Any) -> Arrays:
        shown = scene.attributes if isinstance(scene, mixed.Picture) else mixed_wide.UNKNOWN
        return {**super()._labels(scene), "attributes": shown}


VARIANTS: dict[str, Any] = {"rich": GeneratedMixed, "wide": GeneratedWideMix}

FAMILY = Family(
    name="mixed",
    generate=lambda variant="rich", **arguments: VARIANTS[variant].open(**arguments),
    side=mixed.SIDE,
    variants=Versions(tuple(VARIANTS), "rich"),
)
