"""Our generators as TFDS builders: `generated_pgm`, `generated_raven`, `generated_dsprites`."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import tensorflow_datasets as tfds

from training.data import pgm, raven, sprites
from training.data.families import pgm as pgm_family
from training.data.families import raven as raven_family
from training.data.generated import GeneratedPuzzles
from training.data.pgm.regimes import REGIMES
from training.data.sprites.latents import SIZES, rows_of, values_of
from training.data.tfds.reading import SPLIT_NAMES, SPRITE_FEATURES

__all__ = ["GeneratedDsprites", "GeneratedPgm", "GeneratedRaven"]

KeyedRecords = Iterator[tuple[int, dict[str, Any]]]
_A_I_RAVEN = [name for name, held_out in raven.regimes.REGIMES.items() if held_out]


class _Generated(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """A builder whose config's name also tells a `count` or `seed` that is not the default.

    Args:
        count: How many examples to make over all splits; by default, as the real dataset has.
        seed: The generator's seed.
    """

    def __init__(
        self, *, count: int | None = None, seed: int = 0, config: Any = None, **kwargs: Any
    ):
        name = getattr(config, "name", config) or self.BUILDER_CONFIGS[0].name
        found = re.fullmatch(r"(.+?)(?:_count([0-9]+))?(?:_seed([0-9]+))?", name)
        if not found or found[1] not in self.builder_configs:
            known = ", ".join(self.builder_configs)
            raise ValueError(f"`config` must be one of {known}. Received: {name!r}")
        self._kind, self._seed = found[1], int(found[3] or seed)
        self._count = int(found[2]) if found[2] else count
        if self._count is not None and self._count < 3:
            raise ValueError(f"`count` must be 3 or more. Received: {self._count}")
        options = {"count": self._count, "seed": self._seed}
        suffix = "".join(f"_{key}{value}" for key, value in options.items() if value)
        plain = self.builder_configs[self._kind]
        config = replace(plain, name=plain.name + suffix) if suffix else plain
        super().__init__(config=config, **kwargs)


class _Puzzles(_Generated, skip_registration=True):  # type: ignore[call-arg]
    SOURCE: ClassVar[type[GeneratedPuzzles]]
    SETTING: ClassVar[str]
    LABELS: ClassVar[dict[str, tuple[int, ...]]]

    def _info(self) -> tfds.core.DatasetInfo:
        def panels() -> Any:
            return tfds.features.Sequence(tfds.features.Image(shape=(160, 160, 1)), length=8)

        features = {
            "context": panels(),
            "answers": panels(),
            "target": tfds.features.ClassLabel(num_classes=8),
            "filename": tfds.features.Text(),
            **{k: tfds.features.Tensor(shape=s, dtype=np.int64) for k, s in self.LABELS.items()},
        }
        return tfds.core.DatasetInfo(
            builder=self, description=self.__doc__, features=tfds.features.FeaturesDict(features)
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, KeyedRecords]:
        setting = "regime" if self._kind in _A_I_RAVEN else self.SETTING
        settings: dict[str, Any] = {"seed": self._seed, setting: self._kind}
        source = self.SOURCE.open(**settings)
        sizes = source.share_out(self._count) if self._count else source.sizes
        return {
            name: self._generate_examples(source, split, sizes[split])
            for name, split in SPLIT_NAMES.items()
        }

    def _generate_examples(self, source: GeneratedPuzzles, split: str, count: int) -> KeyedRecords:
        for index in range(count):
            arrays = source.arrays(source.generator.scene(split, index))
            panels = arrays["image"].astype(np.uint8).reshape(16, 160, 160, 1)
            example = {
                "context": panels[:8],
                "answers": panels[8:],
                "target": int(arrays["target"]),
                "filename": str(source.path(split, index)),
            }
            yield index, example | {key: arrays[key].astype(np.int64) for key in self.LABELS}


class GeneratedPgm(_Puzzles):
    """PGM-like puzzles, with the features of `abstract_reasoning`. They are not real PGM."""

    VERSION = tfds.core.Version(f"{pgm.generator.VERSION}.0.0")
    BUILDER_CONFIGS: ClassVar = [tfds.core.BuilderConfig(name=name) for name in REGIMES]
    SOURCE, SETTING = pgm_family.GeneratedPgm, "regime"
    LABELS: ClassVar = {"meta_target": (12,), "relation_structure_encoded": (4, 12)}


class GeneratedRaven(_Puzzles):
    """Puzzles that are ruled and drawn as those of I-RAVEN, RAVEN, RAVEN-FAIR or A-I-RAVEN are."""

    VERSION = tfds.core.Version(f"{raven.generator.VERSION}.0.0")
    BUILDER_CONFIGS: ClassVar = [
        tfds.core.BuilderConfig(name=name) for name in (*raven.generator.VARIANTS, *_A_I_RAVEN)
    ]
    SOURCE, SETTING = raven_family.GeneratedRaven, "variant"
    LABELS: ClassVar = {"meta_target": (9,), "meta_matrix": (8, 9)}


class GeneratedDsprites(_Generated):
    """Drawn dSprites, with the features of `dsprites` and a `label_color` from 0 to 9."""

    VERSION = tfds.core.Version(f"{sprites.drawing.VERSION}.0.0")
    BUILDER_CONFIGS: ClassVar = [tfds.core.BuilderConfig(name="all")]

    def _info(self) -> tfds.core.DatasetInfo:
        features = {
            "image": tfds.features.Image(shape=(64, 64, 1)),
            "label_color": tfds.features.ClassLabel(num_classes=10),
        }
        for name, size in zip(SPRITE_FEATURES, SIZES, strict=True):
            features[f"label_{name}"] = tfds.features.ClassLabel(num_classes=size)
            features[f"value_{name}"] = tfds.features.Tensor(shape=(), dtype=np.float32)
        return tfds.core.DatasetInfo(
            builder=self, description=self.__doc__, features=tfds.features.FeaturesDict(features)
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, KeyedRecords]:
        return {"train": self._generate_examples()}

    def _generate_examples(self) -> KeyedRecords:
        classes = sprites.generated_sprites(self._count, self._seed).classes
        columns = (
            rows_of(classes),
            classes,
            values_of(classes),
            sprites.colors(classes, self._seed),
        )
        for row, labels, values, color in zip(*columns, strict=True):
            example = {"image": sprites.draw(labels[None])[0, :, :, None], "label_color": color}
            for name, label, value in zip(SPRITE_FEATURES, labels, values, strict=True):
                example |= {f"label_{name}": label, f"value_{name}": np.float32(value)}
            yield int(row), example
