"""A model's loss in each group, and a classifier's confidence and accuracy too."""

import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import losses

from keras_relational.teacher.examples import GroupedExamples

_BINARY = (losses.binary_crossentropy, losses.binary_focal_crossentropy)
_ONE_HOT = (losses.categorical_crossentropy, losses.categorical_focal_crossentropy)


def measure(
    model: keras.Model, examples: GroupedExamples, members: Sequence[np.ndarray], batch_size: int
) -> dict[str, np.ndarray]:
    """Returns the means over each group's rows, by name. A group with no rows has NaN."""
    if _is_classifier(model, examples):
        found = _classify(model, examples, np.concatenate(members), batch_size)
        ends = np.cumsum([len(rows) for rows in members])[:-1]
        means = {
            name: np.array([x.mean() if x.size else np.nan for x in np.split(values, ends)])
            for name, values in found.items()
        }
    else:
        batch_size = min(batch_size, max(map(len, members)))
        means = {"loss": np.array([_loss(model, examples, rows, batch_size) for rows in members])}
    if not np.isfinite(means["loss"][[len(rows) > 0 for rows in members]]).all():
        raise ValueError("The model's loss has become NaN or infinite; lower its learning rate.")
    return means


def _batches(rows: np.ndarray, size: int) -> np.ndarray:
    """Fills the last batch with the first rows, so that the model is compiled for one shape."""
    return np.resize(rows, (math.ceil(len(rows) / size), size))


def _loss(model: keras.Model, examples: GroupedExamples, rows: np.ndarray, size: int) -> float:
    found = []
    for batch in _batches(rows, size):
        model.reset_metrics()
        found.append(model.test_on_batch(*examples.take(batch), return_dict=True)["loss"])
    return float(np.mean(found)) if found else np.nan


def _compiled_loss(model: keras.Model) -> tuple[Any, dict[str, Any]]:
    """Returns the loss's function and its options, however it was given to `compile`."""
    loss = losses.get(model.loss) if isinstance(model.loss, str) else model.loss
    function = getattr(loss, "fn", loss)
    is_known = function in (losses.sparse_categorical_crossentropy, *_BINARY, *_ONE_HOT)
    return function, loss.get_config() if is_known and function is not loss else {}


def _is_classifier(model: keras.Model, examples: GroupedExamples) -> bool:
    """Whether it has one of Keras's cross-entropies, and each example has one class."""
    function, options = _compiled_loss(model)
    y = examples.take(np.zeros(1, int))[1]
    if not isinstance(y, np.ndarray) or y.ndim > 2:
        return False
    if function is losses.sparse_categorical_crossentropy:
        return y.size == 1 and options.get("ignore_class") is None
    return function in _ONE_HOT or (function in _BINARY and y.size == 1)


def _classify(
    model: keras.Model, examples: GroupedExamples, rows: np.ndarray, size: int
) -> dict[str, np.ndarray]:
    """Returns each row's cross-entropy, its probability of the label, and whether it is right."""
    outputs, labels = [], []
    for batch in _batches(rows, min(size, len(rows))):
        x, y, *_ = examples.take(batch)
        outputs.append(keras.tree.flatten(model.predict_on_batch(x))[0].reshape(len(batch), -1))
        labels.append(y.reshape(len(batch), -1))
    p, y = (np.concatenate(parts)[: len(rows)].astype(np.float64) for parts in (outputs, labels))
    function, options = _compiled_loss(model)
    from_logits = options.get("from_logits", False)
    if function in _BINARY:
        p, y = np.hstack([0 * p if from_logits else 1 - p, p]), np.hstack([1 - y, y])
    elif function not in _ONE_HOT:
        y = (y == np.arange(p.shape[1])).astype(np.float64)
    if from_logits:
        p = np.exp(p - p.max(axis=1, keepdims=True))
    if p.min() < 0:
        raise ValueError(
            "The loss expects probabilities, but the model gives other values. End it in a "
            "softmax or a sigmoid, or compile it with a loss that has from_logits=True."
        )
    if y.min() < 0 or not y.any(axis=1).all():
        raise ValueError(f"Every label must be a class from 0 to {p.shape[1] - 1}, or one-hot.")
    p /= p.sum(axis=1, keepdims=True)
    return {
        "loss": -(y * np.log(p.clip(1e-7))).sum(axis=1),
        "confidence": (y * p).sum(axis=1),
        "accuracy": p.argmax(axis=1) == y.argmax(axis=1),
    }
