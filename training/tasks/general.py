"""The puzzle task for the model `general`, which learns from varied drawings."""

from typing import Any

import keras
from keras import ops

from serving.common.errors import UserError
from training.common import hashing
from training.data.device_variety import varied
from training.tasks.puzzles import PuzzleTask, real_candidates
from training.tasks.task import Measures, Tensors

_VARIETY_STREAM = 104
_FAULT_WEIGHT = 0.2
_LEVEL_SPAN = 3.5
_DESIGN_KEYS = ("comparisons", "feature_dim")


class GeneralTask(PuzzleTask):
    """The deep sizes also learn whether each candidate fits at all, and where it goes wrong.

    Both follow from the answer and the pictures, so they are no further supervision.
    """

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._deep = self._size != "compact"
        has_directions = "rule_names" in self._source.description
        if self._weights and self._deep != has_directions:
            raise UserError(
                f"{self._source.description['name']}: its labels are for another --size of "
                "general; use --supervision answers"
            )

    def build_model(self, start: keras.Model | None = None) -> keras.Model:
        try:
            return super().build_model(start)
        except ValueError as error:
            # Only the library knows which values each size can take. It names the key at fault.
            if not any(f"`{key}`" in str(error) for key in _DESIGN_KEYS):
                raise
            raise UserError(f"--size {self._size} does not fit a --set key: {error}") from error

    def prepare(self, inputs: Tensors, labels: Tensors, keys: Any) -> tuple[Tensors, Tensors]:
        inputs, labels = super().prepare(inputs, labels, keys)
        if keys is not None and self._settings.variety:
            count = inputs["context"].shape[1]
            panels = ops.concatenate([inputs["context"], inputs["candidates"]], axis=1)
            panels = varied(panels, hashing.derive(keys, _VARIETY_STREAM), self._settings.variety)
            inputs = {**inputs, "context": panels[:, :count], "candidates": panels[:, count:]}
        if self._deep:
            labels = {**labels, "candidates": inputs["candidates"]}
        return inputs, labels

    def measure(self, outputs: Any, labels: dict[str, Any]) -> Measures:
        if not self._deep:
            return super().measure(outputs, labels)
        logits = outputs["logits"]
        is_answer = ops.one_hot(labels["answers"], ops.shape(logits)[1])
        is_real = ops.cast(real_candidates(logits, labels), "float32")
        if "candidate_rules" in outputs:
            answers_rules = ops.sum(is_answer[:, :, None] * outputs["candidate_rules"], axis=1)
            outputs = {**outputs, "rules": answers_rules}
        measures = super().measure(outputs, labels)

        misfits = ops.binary_crossentropy(is_answer, logits, from_logits=True)
        objective = measures.objective + _mean_over(misfits, is_real)
        if "faults" in outputs:
            side = round(outputs["faults"].shape[-1] ** 0.5)
            wanted = fault_shares(labels["candidates"], labels["answers"], side)
            errors = -ops.sum(wanted * ops.log_softmax(outputs["faults"]), axis=-1)
            objective += _FAULT_WEIGHT * _mean_over(errors, is_real - is_answer)
        return measures._replace(objective=objective)

    def _label_error(self, name: str, wanted: Any, found: Any) -> Any:
        if not (self._deep and name == "attributes"):
            return super()._label_error(name, wanted, found)
        # These are levels from 0 to 1, or negative where unknown. A feature's spread is 1.
        return ops.where(wanted >= 0, ops.abs(found - _LEVEL_SPAN * (wanted - 0.4)), 0.0)


def fault_shares(candidates: Any, answers: Any, side: int) -> Any:
    """Returns `(puzzles, candidates, side ** 2)`: where each differs from the answer, as shares.

    Panels are first shrunk to a quarter, so that a slight misalignment counts for little.
    """
    _, count, pixels, *_ = candidates.shape
    quarter, puzzles = pixels // 4, ops.shape(candidates)[0]
    blocks = ops.reshape(ops.cast(candidates, "float32"), (puzzles, count, quarter, 4, quarter, -1))
    small = ops.mean(blocks, axis=(3, 5))
    right = ops.sum(ops.one_hot(answers, count)[:, :, None, None] * small, axis=1, keepdims=True)
    by_place = (puzzles, count, side, quarter // side, side, quarter // side)
    differences = ops.sum(ops.reshape(ops.square(small - right), by_place), axis=(3, 5))
    differences = ops.reshape(differences, (puzzles, count, side**2))
    return differences / (ops.sum(differences, axis=-1, keepdims=True) + 1)


def _mean_over(values: Any, weights: Any) -> Any:
    return ops.sum(values * weights, axis=1) / ops.sum(weights, axis=1)
