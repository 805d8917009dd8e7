"""The puzzle task for the model `general`, whose heads are named by the rule labels."""

from typing import Any

import keras
from keras import ops

from keras_relational.models.general import head_names, judge_of
from keras_relational.models.general.grid import FullGrid
from keras_relational.models.general.heads import SetHeads
from serving.common.errors import UserError
from training.common.precision import architecture_of, from_architecture
from training.data.augmentation import Augmentation, disturbed, varied, worn
from training.tasks.puzzles import PuzzleTask, real_candidates
from training.tasks.rule_labels import rule_labels
from training.tasks.stored_general import fit_and_fault_loss, label_error
from training.tasks.task import Measures, Tensors, choice_measures

#: The weight of naming the right candidate's rules, beside that of choosing by the labelled rules.
_NAMING_WEIGHT = 0.5
#: The weight of telling of each candidate alone whether it is right.
_FIT_WEIGHT = 0.3
#: That of telling in which attributes it is wrong.
_BREAK_WEIGHT = 0.5
#: That of the panels' own values, as a share of `attribute_weight`.
_VALUE_SHARE = 1 / 30


class GeneralTask(PuzzleTask):
    """With rule labels, those rules alone must pick the answer, and the heads must name them."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._rules = None
        if "rules" in self._weights:
            self._rules = rule_labels(self._source, self._settings.rule_labels == "richest")
        if self._rules:
            del self._weights["rules"]  # they train the named heads, and no head of their own

    def build_model(self, start: keras.Model | None = None) -> keras.Model:
        """A model that is tuned keeps its design, and the names of its heads."""
        if start is not None and start.name == "general":
            self._check_heads(start)
            self._check_sizes(start)
            return from_architecture(architecture_of(start), "float32")
        try:
            return super().build_model(start)
        except ValueError as error:
            # Only the library knows which values it can take. It names the key at fault.
            if "`bins`" not in str(error):
                raise
            raise UserError(f"--set: {error}") from error

    def prepare(self, inputs: Tensors, labels: Tensors, keys: Any) -> tuple[Tensors, Tensors]:
        inputs, labels = super().prepare(inputs, labels, keys)
        if "values" in labels:  # the model's outputs have a row for each cell of its grid
            halves = ops.split(labels["values"], [inputs["context"].shape[1]], axis=1)
            labels = {**labels, "values": FullGrid().call([*halves, inputs["context_count"]])}
        return inputs, {**labels, "candidates": inputs["candidates"]}

    def measure(self, outputs: Any, labels: dict[str, Any]) -> Measures:
        measures = super().measure(outputs, labels)
        objective, names = measures.objective, outputs if isinstance(outputs, dict) else {}
        if self._rules and "relations" not in names:  # a resumed run of an earlier design
            errors = self._label_error("rules", labels, outputs)
            objective += self._settings.rule_weight * ops.mean(errors, axis=1)
        elif self._rules:
            scores, errors = self._rules.losses(outputs["relations"], labels)
            scores = ops.where(real_candidates(scores, labels), scores, -1e9)
            choosing = choice_measures(scores, labels["answers"]).loss
            objective += self._settings.rule_weight * (choosing + _NAMING_WEIGHT * errors)
        if "fit" in names:
            is_right = ops.one_hot(labels["answers"], ops.shape(outputs["fit"])[1])
            objective += _FIT_WEIGHT * _of_candidates(is_right, outputs["fit"], labels)
        if self._rules and "breaks" in names and "breaks" in labels:
            objective += _BREAK_WEIGHT * _of_candidates(labels["breaks"], outputs["breaks"], labels)
        if "attributes" in self._weights and "differences" in names:
            weight = _VALUE_SHARE * self._weights["attributes"]
            objective += weight * value_loss(outputs, labels["values"])
        if "faults" in names:
            objective += fit_and_fault_loss(outputs, labels)
        return measures._replace(objective=objective)

    def calibrates(self, model: keras.Model) -> bool:
        return judge_of(model) is not None

    def examine(self, model: keras.Model) -> dict[str, Any]:
        return {"rule_labels": self._rules.kind} if self._rules else {}

    def _augmentations(self) -> list[Augmentation]:
        """Variety and disturbance avoid each other.

        Wear is as likely with variety as without, or if there is no variety, with disturbance.
        """
        settings = self._settings
        border = settings.variety or 1 - settings.disturbance
        return [
            Augmentation(worn, settings.wear, start=border * (1 - settings.wear)),
            Augmentation(varied, settings.variety),
            Augmentation(disturbed, settings.disturbance, start=1 - settings.disturbance),
        ]

    def _names(self) -> dict[str, Any] | None:
        return self._rules.names if self._rules else None

    def _sizes(self) -> dict[str, int | None]:
        settings = self._settings
        return {"bins": settings.bins, "projection_dim": settings.projection_dim or None}

    def _design(self) -> dict[str, Any]:
        # Only in plain words do the labels list every rule that a wrong candidate could break.
        fit = {"fit": True} if self._rules and "rule_attributes" in self._source.description else {}
        return self._sizes() | (self._names() or {}) | fit

    def _check_heads(self, start: keras.Model) -> None:
        outputs = start.output if isinstance(start.output, dict) else {}
        if set(self._weights) - set(outputs) or self._names() not in (None, head_names(start)):
            raise UserError(
                f"--init: that model has no heads for the labels of "
                f"{self._source.description['name']}; use --supervision answers"
            )

    def _check_sizes(self, start: keras.Model) -> None:
        heads = next((layer for layer in start.layers if isinstance(layer, SetHeads)), None)
        for key, asked in self._sizes().items():
            if asked not in (None, getattr(heads, key, None)):
                raise UserError(f"--set {key}: the --init model keeps its design; leave it out")

    def _label_error(self, name: str, labels: Tensors, outputs: Tensors) -> Any:
        """A negative label is unknown."""
        error = label_error if "faults" in outputs else super()._label_error
        return ops.where(labels[name] >= 0, error(name, labels, outputs), 0.0)


def _of_candidates(truth: Any, logits: Any, labels: Tensors) -> Any:
    """Returns each puzzle's binary cross-entropy, summed over its real candidates."""
    errors = ops.binary_crossentropy(truth, logits, from_logits=True)
    errors = ops.sum(errors, axis=-1) if len(errors.shape) == 3 else errors
    return ops.sum(ops.where(real_candidates(errors, labels), errors, 0.0), axis=1)


def value_loss(outputs: Tensors, values: Any) -> Any:
    """Ties labels `(puzzles, panels, attributes, 3)` to the outputs of the model's `PairHead`."""
    values = ops.transpose(values, (0, 2, 3, 1))
    losses = _difference_errors(outputs["differences"], values[:, :, 0])
    return ops.sum(losses + _level_errors(outputs["numbers"], values[:, :, 1:]), axis=1)


def _difference_errors(logits: Any, codes: Any) -> Any:
    """The mean cross-entropy over the pairs of panels whose values are known."""
    first, second = codes[..., None], codes[:, :, None]
    known = ops.cast(ops.minimum(first, second) >= 0, "float32")
    differ = ops.cast(ops.not_equal(first, second), "float32")
    errors = known * ops.binary_crossentropy(differ, logits, from_logits=True)
    return ops.sum(errors, axis=(2, 3)) / ops.maximum(ops.sum(known, axis=(2, 3)), 1.0)


def _level_errors(numbers: Any, levels: Any) -> Any:
    """The share of the levels' variance that the best of the numbers leaves unexplained."""
    known = ops.cast(levels >= 0, "float32")  # (puzzles, attributes, series, panels)
    shares = known / ops.maximum(ops.sum(known, axis=-1, keepdims=True), 1.0)
    levels -= ops.sum(shares * levels, axis=-1, keepdims=True)
    of_levels = ops.sum(shares * levels**2, axis=-1, keepdims=True)
    of_numbers = ops.matmul(shares, numbers**2) - ops.matmul(shares, numbers) ** 2
    explained = ops.matmul(shares * levels, numbers) ** 2 / (of_levels * of_numbers + 1e-3)
    return ops.sum(ops.max(known, axis=-1) * (1 - ops.max(explained, axis=-1)), axis=-1)
