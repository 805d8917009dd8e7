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
from training.common.threads import map_ahead
from training.data import device_wear
from training.data.groups import Groups, groups_of
from training.data.lookups import look_up
from training.data.source import INPUTS, UNBALANCED_VAL, Batch, PuzzleSource, corrupted, labels_for
from training.data.wear import worn
from training.settings import Settings
from training.tasks.supply import Supply
from training.tasks.task import Feeding, Measures, Task, Tensors, choice_measures

#: The logit of a candidate that is only padding. Minus infinity would make the loss NaN.
_RULED_OUT = -1e9
#: The most examples of a fixed training set on which its accuracy is measured.
_MOST_MEASURED = 20_000
#: In a batch of scenes, every context is of a 3 x 3 matrix, or is padded to that.
_CONTEXT = 8
#: The streams of an example's key, one for each kind of damage.
ANSWER_STREAM, WEAR_STREAM, OUTLIER_STREAM, _SHARE_STREAM = 101, 102, 103, 106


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
        self._supply = Supply(source, settings.train_size, settings.drawing)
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
        return self._supply.choose(gpu, xla, examples, earlier_size)

    def resident_set(self) -> Batch | None:
        return self._supply.resident_set()

    def draw(self, categories: Sequence[int], rng: np.random.Generator) -> Batch:
        batch = self._supply.draw(categories, rng)
        if "context" in batch.inputs:
            self._damage_on_host(batch, categories, rng)
        return batch

    def prepare(self, inputs: Tensors, labels: Tensors, keys: Any) -> tuple[Tensors, Tensors]:
        if "context" in inputs:
            return inputs, labels
        panels, labels = self._supply.render(inputs, labels)
        if keys is not None:
            panels, labels = self._damage_on_device(panels, labels, keys)
        counts = {name: inputs[name] for name in INPUTS if name in inputs}
        return {
            "context": panels[:, :_CONTEXT],
            "candidates": panels[:, _CONTEXT:],
            **counts,
        }, labels

    def calibrates(self, model: keras.Model) -> bool:
        return verdict_of(model) is not None

    def held_out_size(self, split: str) -> int:
        if split == "train":
            return min(self._supply.train_size, self._limits["test"], _MOST_MEASURED)
        if split == UNBALANCED_VAL:
            return min(self._source.size("val"), self._limits["test"])
        return min(self._source.size(split), self._limits[split])

    def groups(self, split: str) -> Groups:
        own_split = "val" if split == UNBALANCED_VAL else split
        return groups_of(self._source, own_split, self.held_out_size(split))

    def held_out(self, split: str, indices: Sequence[int]) -> Batch:
        return self._supply.take(split, indices)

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

    def _damage_on_host(
        self, batch: Batch, categories: Sequence[int], rng: np.random.Generator
    ) -> None:
        """Applies `random_labels` and `wear` to a training batch, in place."""
        if self._corrupted.any():
            rows = self._corrupted[list(categories)]
            if (share := self._settings.random_label_share) < 1:
                rows &= rng.random(len(rows)) < share
            counts = batch.labels.get("candidate_count")
            limit = batch.inputs["candidates"].shape[1] if counts is None else counts[rows]
            batch.labels["answers"][rows] = rng.integers(limit, size=rows.sum())
        if self._settings.wear:
            _wear(batch, np.flatnonzero(rng.random(len(categories)) < self._settings.wear), rng)

    def _damage_on_device(self, panels: Any, labels: Tensors, keys: Any) -> tuple[Any, Tensors]:
        """Does what `_damage_on_host` does, to uint8 `(puzzles, 16, side, side)`."""
        if self._corrupted.any():
            is_corrupted = look_up(self._corrupted.astype(np.int32), labels["category"]) > 0
            percent = hashing.below(keys, _SHARE_STREAM, 100)
            is_corrupted &= percent < round(100 * self._settings.random_label_share)
            limit = labels.get("candidate_count", panels.shape[1] - _CONTEXT)
            guesses = hashing.below(keys, ANSWER_STREAM, limit)
            labels = {**labels, "answers": ops.where(is_corrupted, guesses, labels["answers"])}
        if self._settings.wear:
            own_keys = hashing.derive(keys, WEAR_STREAM)
            panels = device_wear.worn(panels, own_keys, self._settings.wear)
        return panels, labels


def real_candidates(logits: Any, labels: Tensors) -> Any:
    """Tells which of the logits `(puzzles, candidates)` are not of padding."""
    if "candidate_count" not in labels:
        return ops.ones_like(logits, dtype="bool")
    return ops.arange(ops.shape(logits)[1], dtype="int32") < labels["candidate_count"][:, None]


def _own_student(name: str, bits: dict[str, int]) -> keras.Model:
    """Calls a user's builder, and checks that its model fits the labels."""
    model = plugins.load(name)(bits)
    inputs = getattr(model, "input", None) if isinstance(model, keras.Model) else None
    if not isinstance(inputs, dict) or not {"context", "candidates"} <= set(inputs) <= set(INPUTS):
        raise UserError(
            f"{name}: must return a keras.Model whose inputs are a dict of context and candidates"
        )
    outputs = model.output if isinstance(model.output, dict) else {"logits": model.output}
    if missing := [key for key in ("logits", *bits) if key not in outputs]:
        raise UserError(
            f"{name}: its model has no output {missing[0]}; add it, or lower --supervision"
        )
    return model


def _wear(batch: Batch, rows: np.ndarray, rng: np.random.Generator) -> None:
    """Damages these puzzles in place. Pillow releases Python's lock, so threads share the work."""
    context, candidates = batch.inputs["context"], batch.inputs["candidates"]

    def damage(job: tuple[int, np.random.Generator]) -> None:
        row, own = job
        panels = worn(np.concatenate([context[row], candidates[row]]), own)
        context[row], candidates[row] = np.split(panels, [context.shape[1]])

    list(map_ahead(damage, zip(rows.tolist(), rng.spawn(len(rows)), strict=True)))
