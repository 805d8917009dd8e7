"""Choosing the candidate that completes a puzzle."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

import keras_relational
from keras_relational.models.slots import verdict_of
from serving.common.errors import UserError
from training.common import plugins
from training.common.threads import map_ahead
from training.data.source import Batch, PuzzleSource, corrupted, labels_for
from training.data.wear import worn
from training.settings import Settings
from training.tasks.task import Measures, Task, choice_measures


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
        self.epoch_size = source.size("train")
        self._corrupted = corrupted(source, settings.random_labels)

    def build_model(self, start: keras.Model | None = None) -> keras.Model:
        bits = {name: self._source.label_bits[name] for name in self._weights}
        if plugins.is_plugin(self._model):
            return _own_student(self._model, bits)
        # A compact model's features depend on this head, so it stays even without labels.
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
        )

    def draw(self, categories: Sequence[int], rng: np.random.Generator) -> Batch:
        batch = self._source.draw(categories, rng)
        if self._corrupted.any():
            rows = self._corrupted[list(categories)]
            batch.labels["answers"][rows] = rng.integers(8, size=rows.sum())
        if self._settings.wear:
            _wear(batch, np.flatnonzero(rng.random(len(categories)) < self._settings.wear), rng)
        return batch

    def calibrates(self, model: keras.Model) -> bool:
        return verdict_of(model) is not None

    def held_out_size(self, split: str) -> int:
        return min(self._source.size(split), self._limits[split])

    def held_out(self, split: str, indices: Sequence[int]) -> Batch:
        return self._source.take(split, indices)

    def measure(self, outputs: Any, labels: dict[str, Any]) -> Measures:
        logits = outputs["logits"] if isinstance(outputs, dict) else outputs
        measures = choice_measures(logits, labels["answers"])
        objective = measures.objective
        for name, weight in self._weights.items():
            errors = ops.binary_crossentropy(labels[name], outputs[name], from_logits=True)
            objective += weight * ops.mean(errors, axis=tuple(range(1, len(errors.shape))))
        if "layouts" in labels and isinstance(outputs, dict) and "layouts" in outputs:
            objective += choice_measures(outputs["layouts"], labels["layouts"]).loss
        return measures._replace(objective=objective)


def _own_student(name: str, bits: dict[str, int]) -> keras.Model:
    """Calls a user's builder, and checks that its model fits the labels."""
    model = plugins.load(name)(bits)
    inputs = getattr(model, "input", None) if isinstance(model, keras.Model) else None
    if not isinstance(inputs, dict) or set(inputs) != {"context", "candidates"}:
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
        context[row], candidates[row] = panels[:8], panels[8:]

    list(map_ahead(damage, zip(rows.tolist(), rng.spawn(len(rows)), strict=True)))
