"""RAVEN (Zhang et al., 2019), and its variants with fairer wrong answers."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from serving.formats.rules import RAVEN_BITS, RAVEN_RULES, raven_meta_target
from training.data.families.family import Versions, slotted_family
from training.data.generated import LAYOUT_NAMES, SlottedPuzzles
from training.data.lookups import Tensor, Tensors
from training.data.raven import RavenGenerator, Scene, draw, files, packing
from training.data.raven.generator import VARIANTS, VERSION
from training.data.raven.regimes import NEUTRAL, REGIMES
from training.data.source import Arrays


class GeneratedRaven(SlottedPuzzles):
    family, title, version = "raven", "generated RAVEN puzzles", VERSION
    generator_type, recorded = RavenGenerator, ("seed", "variant")
    sizes: Mapping[str, int] = {"train": 42_000, "val": 14_000, "test": 14_000}
    label_bits: Mapping[str, int] = {"rules": len(RAVEN_BITS), "attributes": packing.ATTRIBUTE_BITS}
    scene_inputs = ("entities", "layout", "ruled")
    packing = packing
    rule_bits: Mapping[str, np.ndarray] = {x: raven_meta_target([x]) for x in RAVEN_RULES}

    def render(self, scenes: Tensors) -> Tensor:
        from training.data.raven import device  # workers never load Keras

        return device.draw(scenes)

    def arrays(self, scene: Scene) -> Arrays:
        return files.to_arrays(scene)

    def path(self, split: str, index: int) -> PurePosixPath:
        return files.path_of(self.generator.variant, split, index, self.generator.regime)

    def group_names(self, split: str, count: int) -> Iterator[dict[str, set[str]]]:
        """Yields the rules of each puzzle, those that training lacks included, and its layout."""
        for index in range(count):
            scene = self.generator.scene(split, index)
            yield {"rule": scene.rule_names, "layout": {scene.layout.name}}

    def generator_settings(self) -> dict[str, Any]:
        """Leaves out the neutral regime, so that its cached training sets keep their folders."""
        return {
            key: value for key, value in super().generator_settings().items() if value != NEUTRAL
        }

    def _draw(self, scenes: Sequence[Scene]) -> np.ndarray:
        panels = np.empty((len(scenes), 16, self.side, self.side), np.uint8)
        for scene, out in zip(scenes, panels, strict=True):
            draw(scene.layout, scene.panels, out)
        return panels

    def _packed(self, scenes: Sequence[Scene]) -> Arrays:
        layouts = [LAYOUT_NAMES.index(scene.layout.name) for scene in scenes]
        return {**super()._packed(scenes), "layouts": np.array(layouts, np.int8)}


FAMILY = slotted_family(
    name="raven",
    generate=GeneratedRaven.open,
    title="RAVEN",
    regimes=Versions(tuple(REGIMES), RavenGenerator.regime),
    variants=Versions(tuple(VARIANTS), RavenGenerator.variant),
    tfds="generated_raven",
    companions=lambda scene: {".xml": files.to_xml(scene)},
)
