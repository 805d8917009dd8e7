"""The puzzle task for slot models, which have outputs and labels of their own."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

import keras_relational
from keras_relational.models.slots import names_in
from training.common import hashing
from training.data.device_outliers import with_outliers
from training.data.outliers import COUNTS, foreign_panels
from training.data.source import Batch, PuzzleSource, labels_for
from training.settings import Settings
from training.tasks import slot_losses
from training.tasks.puzzles import OUTLIER_STREAM, PuzzleTask
from training.tasks.task import Measures, Tensors


class SlotTask(PuzzleTask):
    """Attribute labels teach every slot, rule and broken rule, and so replace the rule bits.

    A model that explains also learns which panels are its family's, from `outliers`.
    """

    def __init__(
        self,
        source: PuzzleSource,
        model: str,
        size: str,
        supervision: str,
        settings: Settings,
        family: str = "pgm",
    ) -> None:
        self._detailed = "attributes" in labels_for(source, supervision)
        coarse = "answers" if self._detailed else supervision
        super().__init__(source, model, size, coarse, settings, family)

    def build_model(self, start: keras.Model | None = None) -> keras.Model:
        return keras_relational.models.build(
            self._model,
            self._size,
            rule_bits=self._source.label_bits.get("rules", 0),
            family=self._family,
            explain=self._detailed or bool(start and names_in(start)),
        )

    def measure(self, outputs: Any, labels: dict[str, Any]) -> Measures:
        measures = super().measure(outputs, labels)
        objective = measures.objective
        if self._detailed:
            detail = slot_losses.objects(labels["objects"], outputs["objects"])
            detail += slot_losses.reasons(labels, outputs)
            objective += self._settings.attribute_weight * detail
        if "known" in labels and isinstance(outputs, dict) and "known" in outputs:
            # A puzzle with foreign panels in it teaches nothing else.
            objective *= ops.min(labels["known"], axis=1)
            objective += 0.25 * slot_losses.binary(labels["known"], outputs["known"])
        return measures._replace(objective=objective)

    def _damage_on_host(
        self, batch: Batch, categories: Sequence[int], rng: np.random.Generator
    ) -> None:
        super()._damage_on_host(batch, categories, rng)
        known = np.ones((len(categories), 16), np.float32)
        for row in np.flatnonzero(rng.random(len(known)) < self._settings.outliers):
            places = rng.permutation(16)[: rng.choice(COUNTS)]
            panels = foreign_panels(self._family, len(places), rng)
            for place, panel in zip(places, panels, strict=True):
                batch.inputs["context" if place < 8 else "candidates"][row, place % 8] = panel
            known[row, places], batch.membership[row] = 0, False
        batch.labels["known"] = known

    def _damage_on_device(self, panels: Any, labels: Tensors, keys: Any) -> tuple[Any, Tensors]:
        panels, labels = super()._damage_on_device(panels, labels, keys)
        if self._settings.outliers:
            own_keys = hashing.derive(keys, OUTLIER_STREAM)
            panels, known = with_outliers(panels, own_keys, self._family, self._settings.outliers)
        else:
            known = ops.ones((ops.shape(panels)[0], 16), "float32")
        return panels, {**labels, "known": known, "counted": ops.min(known, axis=1)}
