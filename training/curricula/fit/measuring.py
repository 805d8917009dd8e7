"""A classifier's loss, confidence and accuracy in each group."""

from collections.abc import Sequence

import keras
import numpy as np
from scipy.special import expit, softmax

from training.curricula.fit.sampler import Grouped


def measure(
    model: keras.Model, examples: Grouped, members: Sequence[np.ndarray], batch_size: int
) -> np.ndarray:
    """Returns the three means over each group's rows, `(3, groups)`. No rows give NaN."""
    x, y = examples.take(np.concatenate(members))
    probabilities = _probabilities(model, model.predict(x, batch_size, verbose=0))
    labels = _labels(y, probabilities.shape[1])
    confidence = probabilities[np.arange(len(labels)), labels]
    found = np.array(
        [-np.log(confidence.clip(1e-7)), confidence, probabilities.argmax(axis=1) == labels]
    )
    parts = np.split(found, np.cumsum([len(rows) for rows in members])[:-1], axis=1)
    return np.transpose([part.mean(axis=1) if part.size else np.full(3, np.nan) for part in parts])


def _probabilities(model: keras.Model, outputs: np.ndarray) -> np.ndarray:
    """Returns `(examples, classes)`. A single unit stands for the second of two classes."""
    if not isinstance(outputs, np.ndarray) or outputs.ndim != 2:
        raise ValueError(
            "the teacher needs a classifier with one output, of shape (batch, classes)"
        )
    if not np.isfinite(outputs := outputs.astype(np.float64)).all():
        raise ValueError("the model's outputs have become NaN or infinite; lower its learning rate")
    binary = outputs.shape[1] == 1
    if getattr(model.loss, "from_logits", False):
        outputs = expit(outputs) if binary else softmax(outputs, axis=1)
    if binary:
        outputs = np.hstack([1 - outputs, outputs])
    if outputs.min() < 0 or not np.allclose(outputs.sum(axis=1), 1, atol=0.02):
        raise ValueError(
            "the teacher needs probabilities of classes; end the model in a softmax or one "
            "sigmoid, or compile it with a loss that has from_logits=True"
        )
    return outputs


def _labels(y: np.ndarray, classes: int) -> np.ndarray:
    labels = y.argmax(axis=1) if y.shape[1:] == (classes,) else y.ravel()
    if len(labels) != len(y) or not np.isin(labels, range(classes)).all():
        raise ValueError(f"the teacher needs labels from 0 to {classes - 1}, or one-hot rows")
    return labels.astype(int)
