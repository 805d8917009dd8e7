"""Procedurally Generated Matrices (Barrett et al., 2018): settings, labels and files."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, Field
from pydantic.dataclasses import dataclass

from serving.common.errors import UserError
from serving.formats.rules import PGM_BITS, PGM_RULES, pgm_meta_target
from training.common.fields import CHECKED, number, some_of, spelled, whole
from training.data.families.family import Versions, slotted_family
from training.data.generated import SlottedPuzzles
from training.data.lookups import Tensor, Tensors
from training.data.pgm import draw, packing
from training.data.pgm.generator import VERSION, PgmGenerator
from training.data.pgm.readings import READINGS
from training.data.pgm.regimes import REGIMES
from training.data.pgm.scene import ATTRIBUTE_BITS, DIMENSIONS, Scene
from training.data.source import Arrays


@dataclass(frozen=True, config=CHECKED)
class PgmSettings:
    """The attributes of `PgmGenerator` that `--set` reaches. The defaults are its own.

    Attributes:
        triples: The rules that may occur; by default all 29.
        most_rules: The most in one puzzle.
        distraction: The chance that each of `distractors` varies.
        distractors: The attributes that may vary without a rule; by default all 7.
        distractor_mean: In place of `distraction`, the mean number that vary. It is met as nearly
            as a puzzle's free attributes allow.
        distractor_spread: That number's standard deviation.
        readings: `all` mixes in other plausible readings of what PGM leaves unpublished.
    """

    triples: Annotated[str, AfterValidator(lambda x: spelled(x, PGM_RULES))] = some_of(PGM_RULES)
    most_rules: int = whole(PgmGenerator.most_rules, least=1, most=4)
    distraction: float = number(PgmGenerator.distraction, most=1)
    distractors: Annotated[str, AfterValidator(lambda x: spelled(x, DIMENSIONS))] = some_of(
        DIMENSIONS
    )
    distractor_mean: float | None = number(PgmGenerator.distractor_mean)
    distractor_spread: float = number(PgmGenerator.distractor_spread)
    readings: str = Field(
        default=PgmGenerator.readings,
        pattern=f"^({'|'.join(READINGS)})$",
        description=f"one of {', '.join(READINGS)}",
    )


def _arguments(given: Mapping[str, Any]) -> dict[str, Any]:
    """The generator takes lists where a setting has commas, and has all by default."""
    if "distraction" in given and "distractor_mean" in given:
        raise UserError("--set: distractor_mean replaces distraction; give only one")
    arguments = dict(given)
    for key in ("triples", "distractors"):
        if (names := arguments.pop(key, "all")) != "all":
            arguments[key] = [name for name in names.split(",") if name]
    return arguments


class GeneratedPgm(SlottedPuzzles):
    family, title, version = "pgm", "generated PGM-like puzzles", VERSION
    generator_type, recorded = PgmGenerator, ("seed", "regime")
    sizes: Mapping[str, int] = {"train": 1_200_000, "val": 20_000, "test": 200_000}
    label_bits: Mapping[str, int] = {"rules": len(PGM_BITS), "attributes": ATTRIBUTE_BITS}
    scene_inputs = ("shapes", "lines", "line_order", "ruled")
    packing = packing
    rule_bits: Mapping[str, np.ndarray] = {x: pgm_meta_target([x]) for x in PGM_RULES}

    def render(self, scenes: Tensors) -> Tensor:
        from training.data.pgm import device  # workers never load Keras

        return device.draw(scenes)

    def arrays(self, scene: Scene) -> Arrays:
        """Returns PGM's five keys, with its types and its misleading shape."""
        triples = [rule.name for rule in scene.rules]
        encoded = np.zeros((4, len(PGM_BITS)), np.int64)
        encoded[: len(triples)] = [pgm_meta_target([triple]) for triple in triples]
        panels = draw(scene.shapes, scene.lines, scene.line_order)
        return {
            "image": panels.astype(np.int64).reshape(self.side, self.side, -1),
            "target": np.array(scene.answer, np.int64),
            "meta_target": encoded.max(axis=0),
            "relation_structure_encoded": encoded,
            "relation_structure": np.array([triple.split() for triple in triples], "S"),
        }

    def path(self, split: str, index: int) -> PurePosixPath:
        regime = self.generator.regime
        return PurePosixPath(regime, f"PGM_{regime}_{split}_{index}.npz")

    def group_names(self, split: str, count: int) -> Iterator[dict[str, set[str]]]:
        """Yields the rules of each puzzle, those that training lacks included."""
        for index in range(count):
            yield {"rule": self.generator.scene(split, index).rule_names}

    def _draw(self, scenes: Sequence[Scene]) -> np.ndarray:
        shapes, lines = np.stack([x.shapes for x in scenes]), np.stack([x.lines for x in scenes])
        return draw(shapes, lines, [[scene.line_order] for scene in scenes])


FAMILY = slotted_family(
    name="pgm",
    generate=GeneratedPgm.open,
    title="PGM",
    settings=PgmSettings,
    convert=_arguments,
    regimes=Versions(tuple(REGIMES), PgmGenerator.regime),
    tfds="abstract_reasoning",
)
