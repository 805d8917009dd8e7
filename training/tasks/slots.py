"""The puzzle task for slot models, which have outputs and labels of their own."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

import keras_relational
from keras_relational.models.slots import aligner_of, names_in
from training.common import hashing
from training.data.device_outliers import with_outliers
from training.data.disturbance import disturbed
from training.data.outliers import COUNTS, spoilt
from training.data.source import Batch, PuzzleSource, labels_for
from training.settings import Settings
from training.tasks import slot_losses
from training.tasks.aligning import train_aligner
from training.tasks.puzzles import OUTLIER_STREAM, PuzzleTask
from training.tasks.task import Measures, Tensors

#: The stream of an example's key from which its pose is drawn.
_POSE_STREAM = 110


class SlotTask(PuzzleTask):
    """Attribute labels teach every slot, rule and broken rule, and so replace the rule bits.

    A model that explains also learns which panels are its family's, from `outliers`. With
    `disturbance`, `slots` gets an aligner, which learns the pose that each puzzle was given.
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
        self._disturbance = settings.disturbance if model == "slots" else 0.0

    def build_model(self, start: keras.Model | None = None) -> keras.Model:
        starts_aligned = bool(start and aligner_of(start))
        model = keras_relational.models.build(
            self._model,
            self._size,
            rule_bits=self._source.label_bits.get("rules", 0),
            family=self._family,
            explain=self._detailed or bool(start and names_in(start)),
            align=starts_aligned or self._disturbance > 0,
        )
        if (aligner := aligner_of(model)) and not starts_aligned and self._settings.aligner_steps:
            train_aligner(aligner, self._source, self._settings)
        return model

    def prepare(self, inputs: Tensors, labels: Tensors, keys: Any) -> tuple[Tensors, Tensors]:
        inputs, labels = super().prepare(inputs, labels, keys)
        if keys is None or not self._disturbance:
            return inputs, labels
        inputs, poses = disturbed(inputs, hashing.derive(keys, _POSE_STREAM), self._disturbance)
        return inputs, {**labels, "poses": poses}

    def measure(self, outputs: Any, labels: dict[str, Any]) -> Measures:
        measures = super().measure(outputs, labels)
        objective = measures.objective
        if self._detailed:
            detail = slot_losses.objects(labels["objects"], outputs["objects"])
            detail += slot_losses.reasons(labels, outputs)
            objective += self._settings.attribute_weight * detail
        if "poses" in labels:
            # Under a misjudged contrast each grey looks like another, so its label would mislead.
            objective *= slot_losses.contrast_found(labels["poses"], outputs["poses"])
        if "known" in labels and isinstance(outputs, dict) and "known" in outputs:
            # A puzzle with foreign panels in it teaches nothing else.
            objective *= ops.min(labels["known"], axis=1)
            objective += 0.25 * slot_losses.binary(labels["known"], outputs["known"])
        if "poses" in labels:
            # A few foreign panels must not throw the aligner, but all foreign have no pose.
            has_pose = ops.max(labels["known"], axis=1)
            objective += 0.2 * has_pose * slot_losses.poses(labels["poses"], outputs["poses"])
        return measures._replace(objective=objective)

    def _damage_on_host(
        self, batch: Batch, categories: Sequence[int], rng: np.random.Generator
    ) -> None:
        """Foreign panels come first, or wear would mark a panel as the family's."""
        context, candidates = batch.inputs["context"], batch.inputs["candidates"]
        known = np.ones((len(categories), 16), np.float32)
        for row in np.flatnonzero(rng.random(len(known)) < self._settings.outliers):
            places = rng.permutation(16)[: rng.choice(COUNTS)]
            panels = np.concatenate([context[row], candidates[row]])
            panels[places] = spoilt(panels[places], self._family, rng)
            context[row], candidates[row] = panels[:8], panels[8:]
            known[row, places], batch.membership[row] = 0, False
        batch.labels["known"] = known
        super()._damage_on_host(batch, categories, rng)

    def _damage_on_device(self, panels: Any, labels: Tensors, keys: Any) -> tuple[Any, Tensors]:
        if self._settings.outliers:
            own_keys = hashing.derive(keys, OUTLIER_STREAM)
            panels, known = with_outliers(panels, own_keys, self._family, self._settings.outliers)
        else:
            known = ops.ones((ops.shape(panels)[0], 16), "float32")
        labels = {**labels, "known": known, "counted": ops.min(known, axis=1)}
        return super()._damage_on_device(panels, labels, keys)
