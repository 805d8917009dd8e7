"""What the training loop asks of a task."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import keras
import numpy as np
from keras import ops

from training.data.source import Batch


class Measures(NamedTuple):
    """Float32 tensors with one value for each example.

    Attributes:
        objective: What training minimises.
        loss: The task's main loss, without auxiliary terms.
        score: What the task's `metric` averages.
        confidence: The probability given to the right answer, or 0 where there is none.
    """

    objective: Any
    loss: Any
    score: Any
    confidence: Any


def choice_measures(logits: Any, answers: Any) -> Measures:
    """Cross-entropy and accuracy, for choosing one of `logits`' columns."""
    loss = -ops.sum(ops.one_hot(answers, ops.shape(logits)[1]) * ops.log_softmax(logits), axis=1)
    right = ops.equal(ops.argmax(logits, axis=1), answers)
    return Measures(loss, loss, ops.cast(right, "float32"), ops.exp(-loss))


class Task(Protocol):
    """A model, its data and its loss.

    A task may also have `examine(model)`, which returns more entries for `results.json`.

    Attributes:
        metric: The name of the mean score, such as `accuracy` or `mse`.
        categories: The kinds of example that a curriculum mixes.
        epoch_size: The training examples in one epoch.
    """

    metric: str
    categories: tuple[str, ...]
    epoch_size: int

    def build_model(self, start: keras.Model | None = None) -> keras.Model:
        """Returns an untrained model, which is to take the weights of `start` if given."""

    def draw(self, categories: Sequence[int], rng: np.random.Generator) -> Batch:
        """Returns a training example from each of these categories."""

    def held_out_size(self, split: str) -> int:
        """Returns how many examples of `val` or `test` are measured."""

    def held_out(self, split: str, indices: Sequence[int]) -> Batch: ...

    def measure(self, outputs: Any, labels: dict[str, Any]) -> Measures:
        """Compares float32 outputs with a batch's labels. It must compile under XLA."""
