"""Choosing the candidate that completes a puzzle."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

import keras_relational
from keras_relational.models.slots import verdict_of
from serving.common.errors import UserError
from training.common import hashing, plugins
from training.data.augmentation import Augmentation, worn
from training.data.fixed_set import FixedSet, check_feeding, scenes_in
from training.data.generated import GeneratedPuzzles, ScenePuzzles
from training.data.groups import Groups, groups_of
from training.data.source import INPUTS, UNBALANCED_VAL, Batch, PuzzleSource, corrupted, labels_for
from training.settings import Settings
from training.tasks.task import Feeding, Measures, Task, Tensors, choice_measures, own_model

#: The logit of a candidate that is only padding. Minus infinity would make the loss NaN.
_RULED_OUT = -1e9
#: The most examples of a fixed training set on which its accuracy is measured.
_MOST_MEASURED = 20_000
#: The streams of an example's key for random answers, and the first for augmentations.
_ANSWER_STREAM, _SHARE_STREAM, _FIRST_STREAM = 101, 106, 110


class PuzzleTask(Task):
    """Cross-entropy on the answer, plus the rule and attribute losses that supervision allows."""

    metric = "accuracy"

    def __init__(
        self,
        source: PuzzleSource,
        model: str,
        size: str,
        supervision: str,
        settings: Settings,
        family: str = "pgm",
    ) -> None:
        self._source, self._model, self._size = source, model, size
        self._settings, self._family = settings, family
        weights = {"rules": settings.rule_weight, "attributes": settings.attribute_weight}
        self._weights = {name: weights[name] for name in labels_for(source, supervision)[1:]}
        self._limits = {"val": settings.validation_size, "test": settings.test_size}
        self.categories = source.categories
        # A size that the device chooses leaves the epoch alone, so that schedules are the same.
        self.epoch_size = settings.train_size or source.size("train")
        check_feeding(source, settings.train_size, settings.drawing)
        self._feed(settings.train_size or 0, scenes=None)
        self._corrupted = corrupted(source, settings.random_labels)

    def build_model(self, start: keras.Model | None = None) -> keras.Model:
        bits = {name: self._source.label_bits[name] for name in self._weights}
        if plugins.is_plugin(self._model):
            return _own_student(self._model, bits)
        # This head is part of a layer whose weights are taken over, so it stays without labels.
        if start is not None and isinstance(start.output, dict) and "attributes" in start.output:
            bits.setdefault("attributes", start.output["attributes"].shape[-1])
        return keras_relational.models.build(
            self._model,
            self._size,
            rule_bits=bits.get("rules", 0),
            attribute_bits=bits.get("attributes", 0),
            family=self._family,
            latents=self._settings.latents or None,
            projections=self._settings.projections or None,
            dense=self._settings.combiner == "dense",
            colour=self._in_colour(),
            **self._design(),
        )

    def choose_feeding(
        self, gpu: bool, xla: bool, examples: int | None, earlier_size: int | None
    ) -> Feeding | None:
        if not isinstance(self._source, GeneratedPuzzles):
            return None
        # Without XLA, a CPU spends tens of times as long on the drawing as NumPy does, and a GPU
        # hands it back to the CPU: it has no kernels for much of the integer arithmetic.
        drawing, asked = self._settings.drawing, self._settings.train_size
        wanted = xla if drawing == "auto" else drawing == "device"
        scenes = scenes_in(self._source) if wanted else None
        size = (asked or 0) if earlier_size is None else earlier_size
        if gpu and scenes and asked is None and earlier_size != 0:
            # A fixed set relieves the host only if it stays on a GPU. One that was chosen for a
            # short run grows when the run is lengthened, or it would be learned by heart.
            usual = min(scenes.usual_set, examples or scenes.usual_set)
            size = max(size, usual, len(self.categories))
        self._feed(size, scenes)
        if self._fixed and not scenes:
            self._fixed.pools()  # here a signal can stop it, unlike in a thread that draws
        return Feeding(scenes is not None, size)

    def resident_set(self) -> Batch | None:
        if self._scenes and self._fixed:
            return self._scenes.scene_batch(self._fixed.arrays())
        return None

    def draw(self, categories: Sequence[int], rng: np.random.Generator) -> Batch:
        return self._batches.draw(categories, rng)

    def prepare(self, inputs: Tensors, labels: Tensors, keys: Any) -> tuple[Tensors, Tensors]:
        batch = self._scenes.pixels(inputs, labels) if self._scenes else inputs | labels
        if keys is not None:
            batch = self._augmented(batch, keys)
        return {name: batch.pop(name) for name in INPUTS if name in batch}, batch

    def calibrates(self, model: keras.Model) -> bool:
        return verdict_of(model) is not None

    def held_out_size(self, split: str) -> int:
        if split == "train":
            return min(self._fixed.size if self._fixed else 0, self._limits["test"], _MOST_MEASURED)
        if split == UNBALANCED_VAL:
            return min(self._source.size("val"), self._limits["test"])
        return min(self._source.size(split), self._limits[split])

    def groups(self, split: str) -> Groups:
        own_split = "val" if split == UNBALANCED_VAL else split
        return groups_of(self._source, own_split, self.held_out_size(split))

    def held_out(self, split: str, indices: Sequence[int]) -> Batch:
        if split == UNBALANCED_VAL and not isinstance(self._source, GeneratedPuzzles):
            split = "val"  # only a generator balances it
        return self._batches.take(split, indices)

    def logits(self, outputs: Any, labels: Tensors) -> Any:
        logits = super().logits(outputs, labels)
        if "candidate_count" not in labels:
            return logits
        return ops.where(real_candidates(logits, labels), logits, _RULED_OUT)

    def measure(self, outputs: Any, labels: dict[str, Any]) -> Measures:
        measures = choice_measures(self.logits(outputs, labels), labels["answers"])
        objective = measures.objective
        for name, weight in self._weights.items():
            errors = self._label_error(name, labels, outputs)
            objective += weight * ops.mean(errors, axis=tuple(range(1, len(errors.shape))))
        if "layouts" in labels and isinstance(outputs, dict) and "layouts" in outputs:
            objective += choice_measures(outputs["layouts"], labels["layouts"]).loss
        return measures._replace(objective=objective)

    def _feed(self, train_size: int, scenes: ScenePuzzles | None) -> None:
        """From now on, batches come from a fixed set of this size, if any, and may be scenes."""
        self._batches, self._scenes, self._fixed = self._source, scenes, None
        if isinstance(self._source, GeneratedPuzzles):
            if train_size:
                self._fixed = FixedSet(self._source, train_size, bool(self._settings.train_size))
            pools = self._fixed.pools if self._fixed else None
            self._batches = self._source.for_training(pools, as_scenes=scenes is not None)

    def _design(self) -> dict[str, Any]:
        """Returns the arguments of `models.build` that only one model has."""
        return {}

    def _label_error(self, name: str, labels: Tensors, outputs: Tensors) -> Any:
        return ops.binary_crossentropy(labels[name], outputs[name], from_logits=True)

    def _in_colour(self) -> bool:
        """Tells whether batches are RGB, which a source gives only to a model that asks for it."""
        if not self._source.description.get("colour"):
            return False
        return self._source.take("train", [0]).inputs["context"].ndim == 5

    def _augmentations(self) -> list[Augmentation]:
        return [Augmentation(worn, self._settings.wear)]

    def _augmented(self, batch: Tensors, keys: Any) -> Tensors:
        """Applies `random_labels` and the augmentations to the inputs and labels of a batch."""
        if self._corrupted.any():
            shares = self._settings.random_label_share * self._corrupted.astype(np.float32)
            is_random = hashing.uniform(keys, _SHARE_STREAM) < ops.take(shares, batch["category"])
            limit = batch.get("candidate_count", batch["candidates"].shape[1])
            guesses = hashing.below(keys, _ANSWER_STREAM, limit)
            batch = batch | {"answers": ops.where(is_random, guesses, batch["answers"])}
        for stream, augment in enumerate(self._augmentations(), _FIRST_STREAM):
            batch = augment(batch, keys, stream)
        return batch


def real_candidates(logits: Any, labels: Tensors) -> Any:
    """Tells which of the logits `(puzzles, candidates)` are not of padding."""
    if "candidate_count" not in labels:
        return ops.ones_like(logits, dtype="bool")
    return ops.arange(ops.shape(logits)[1], dtype="int32") < labels["candidate_count"][:, None]


def _own_student(name: str, bits: dict[str, int]) -> keras.Model:
    """Calls a user's builder, and checks that its model fits the labels."""
    model = own_model(name, ("context", "candidates"), bits)
    outputs = model.output if isinstance(model.output, dict) else {"logits": model.output}
    if missing := [key for key in ("logits", *bits) if key not in outputs]:
        raise UserError(
            f"{name}: its model has no output {missing[0]}; add it, or lower --supervision"
        )
    return model
