"""The losses of a stored `general` that pools panels into features, such as the shipped one.

Training without them would leave its warnings and explanations meaningless.
"""

from typing import Any

from keras import ops

from training.tasks.puzzles import real_candidates

_FAULT_WEIGHT = 0.2
#: Attribute labels are levels from 0 to 1, and a feature's spread is 1.
_LEVEL_SPAN, _MEAN_LEVEL = 3.5, 0.4


def label_error(name: str, labels: dict[str, Any], outputs: dict[str, Any]) -> Any:
    """The error of each attribute, or of each rule with the right candidate."""
    if name == "attributes":
        return ops.abs(outputs[name] - _LEVEL_SPAN * (labels[name] - _MEAN_LEVEL))
    is_answer = ops.one_hot(labels["answers"], ops.shape(outputs["logits"])[1])
    found = ops.sum(is_answer[:, :, None] * outputs["candidate_rules"], axis=1)
    return ops.binary_crossentropy(labels[name], found, from_logits=True)


def fit_and_fault_loss(outputs: dict[str, Any], labels: dict[str, Any]) -> Any:
    """Whether each candidate fits at all, and where it goes wrong. Neither needs more labels."""
    logits = outputs["logits"]
    is_answer = ops.one_hot(labels["answers"], ops.shape(logits)[1])
    is_real = ops.cast(real_candidates(logits, labels), "float32")
    misfits = ops.binary_crossentropy(is_answer, logits, from_logits=True)
    side = round(outputs["faults"].shape[-1] ** 0.5)
    wanted = fault_shares(labels["candidates"], labels["answers"], side)
    errors = -ops.sum(wanted * ops.log_softmax(outputs["faults"]), axis=-1)
    return _mean_over(misfits, is_real) + _FAULT_WEIGHT * _mean_over(errors, is_real - is_answer)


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
