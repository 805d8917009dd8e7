"""The puzzle task for slot models, which have outputs and labels of their own."""

from functools import partial
from typing import Any

import keras
from keras import ops

import keras_relational
from keras_relational.models.slots import aligner_of, names_in
from training.data.augmentation import Augmentation, disturbed, worn
from training.data.outliers import with_outliers
from training.tasks.aligning import pose_loss, train_aligner
from training.tasks.puzzles import PuzzleTask
from training.tasks.task import Measures, Tensors

#: An error of this much in the contrast's logarithm moves black by a third of the way to the next
#: of a family's ten greys.
_CONTRAST_TOLERANCE = 0.035


class SlotTask(PuzzleTask):
    """Attribute labels teach every slot, rule and broken rule, and so replace the rule bits.

    A model that explains also learns which panels are its family's, from `outliers`. With
    `disturbance`, `slots` gets an aligner, which learns the pose that each puzzle was given.
    """

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._detailed = "attributes" in self._weights
        if self._detailed:
            self._weights = {}
        self._disturbance = self._settings.disturbance if self._model == "slots" else 0.0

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

    def measure(self, outputs: Any, labels: dict[str, Any]) -> Measures:
        measures = super().measure(outputs, labels)
        objective = measures.objective
        if self._detailed:
            detail = _object_loss(labels["objects"], outputs["objects"])
            detail += _reason_loss(labels, outputs)
            objective += self._settings.attribute_weight * detail
        if "poses" in labels:
            # Under a misjudged contrast each grey looks like another, so its label would mislead.
            error = ops.abs(outputs["poses"][:, -1, 3] - labels["poses"][:, 3])
            objective *= ops.cast(error < _CONTRAST_TOLERANCE, "float32")
        if "known" in labels and isinstance(outputs, dict) and "known" in outputs:
            # A puzzle with foreign panels in it teaches nothing else.
            objective *= ops.min(labels["known"], axis=1)
            objective += 0.25 * _binary_loss(labels["known"], outputs["known"])
        if "poses" in labels:
            # A few foreign panels must not throw the aligner, but all foreign have no pose.
            has_pose = ops.max(labels["known"], axis=1)
            objective += 0.2 * has_pose * pose_loss(labels["poses"], outputs["poses"])
        return measures._replace(objective=objective)

    def _augmentations(self) -> list[Augmentation]:
        """Foreign panels are worn as often as others, or wear would mark the family's own."""
        outliers, wear = self._settings.outliers, self._settings.wear
        return [
            Augmentation(partial(with_outliers, family=self._family), outliers),
            Augmentation(worn, wear, start=outliers * (1 - wear)),
            Augmentation(partial(disturbed, share=self._disturbance), float(self._disturbance > 0)),
        ]

    def _augmented(self, batch: Tensors, keys: Any) -> Tensors:
        size = batch["context"].shape[0]
        poses = {"poses": ops.zeros((size, 4), "float32")} if self._disturbance else {}
        batch = super()._augmented(
            {**batch, "known": ops.ones((size, 16), "float32"), **poses}, keys
        )
        return {**batch, "counted": ops.min(batch["known"], axis=1)}


def _binary_loss(labels: Any, logits: Any) -> Any:
    """Sums the binary cross-entropy over the last axis, and averages over the others."""
    errors = ops.sum(ops.binary_crossentropy(labels, logits, from_logits=True), axis=-1)
    return ops.mean(ops.reshape(errors, (ops.shape(errors)[0], -1)), axis=1)


def _object_loss(labels: Any, logits: Any) -> Any:
    """The cross-entropy of every slot's presence, and of each property that has a label."""
    properties = labels.shape[-1]
    values = (logits.shape[-1] - 1) // properties
    presence_logits, value_logits = ops.split(logits, [1], axis=-1)
    present = ops.cast(ops.max(labels, axis=-1) >= 0, "float32")
    # A label of -1 matches no value, and so costs nothing.
    chosen = ops.cast(labels[..., None] == ops.arange(values, dtype="float32"), "float32")
    chances = ops.log_softmax(ops.reshape(value_logits, (-1, values)))
    errors = ops.reshape(-ops.reshape(chosen, (-1, values)) * chances, (ops.shape(labels)[0], -1))
    return (
        _binary_loss(present, ops.squeeze(presence_logits, -1))
        + ops.sum(errors, axis=1) / labels.shape[1]
    )


def _reason_loss(labels: dict[str, Any], outputs: dict[str, Any]) -> Any:
    """The loss of the rules that were found, and of the attributes that candidates break."""
    relations = ops.reshape(outputs["relations"], (ops.shape(outputs["relations"])[0], 1, -1))
    found = _binary_loss(ops.reshape(labels["relations"], ops.shape(relations)), relations)
    return 0.5 * found + 2 * _binary_loss(labels["breaks"], outputs["breaks"])
