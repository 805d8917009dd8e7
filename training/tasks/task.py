"""What the training loop asks of a task."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from serving.common.errors import UserError
from training.common import plugins
from training.data.groups import Groups
from training.data.source import Batch

Tensors = dict[str, Any]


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


def own_model(
    name: str, inputs: Sequence[str], *arguments: Any, shape: tuple[int | None, ...] = ()
) -> keras.Model:
    """Calls a user's builder `MODULE:FUNCTION`, and checks its inputs and any output `shape`."""
    model = plugins.load(name)(*arguments)
    given = getattr(model, "input", None) if isinstance(model, keras.Model) else None
    if not isinstance(given, dict) or set(given) - {"context_count"} != set(inputs):
        raise UserError(
            f"{name}: must return a keras.Model whose inputs are a dict of {' and '.join(inputs)}"
        )
    if shape and model.output_shape != shape:
        raise UserError(
            f"{name}: its model's output has the shape {model.output_shape}; make it {shape}"
        )
    return model


class Feeding(NamedTuple):
    """How training examples reach the step.

    Attributes:
        on_device: Whether batches hold scenes, which `Task.prepare` draws inside the step.
        train_size: The size of the fixed training set, or 0 if every example is new.
    """

    on_device: bool = False
    train_size: int = 0

    def describe(self) -> str:
        examples = f"a fixed set of {self.train_size:,}" if self.train_size else "new"
        place = "device" if self.on_device else "host"
        return (
            f"{examples} examples (train_size={self.train_size}), "
            f"drawn on the {place} (drawing={place})"
        )


class Task(ABC):
    """A model, its data and its loss.

    Attributes:
        metric: The name of the mean score, such as `accuracy` or `mse`.
        categories: The kinds of example that a curriculum mixes.
        epoch_size: The training examples in one epoch.
    """

    metric: str
    categories: tuple[str, ...]
    epoch_size: int

    @abstractmethod
    def build_model(self, start: keras.Model | None = None) -> keras.Model:
        """Returns an untrained model, which is to take the weights of `start` if given."""

    def draw(self, categories: Sequence[int], rng: np.random.Generator) -> Batch:
        """Returns a training example from each of these categories, always in the same shapes."""
        return self.held_out("train", rng.integers(self.epoch_size, size=len(categories)).tolist())

    @abstractmethod
    def held_out_size(self, split: str) -> int:
        """Returns how many examples of `val` or `test`, or of a fixed `train`, are measured."""

    @abstractmethod
    def held_out(self, split: str, indices: Sequence[int]) -> Batch:
        """Returns these examples of a split, the same every time."""

    @abstractmethod
    def measure(self, outputs: Any, labels: dict[str, Any]) -> Measures:
        """Compares float32 outputs with a batch's labels. It must compile under XLA.

        The labels include the batch's `membership`, as float32.
        """

    def choose_feeding(
        self, gpu: bool, xla: bool, examples: int | None, earlier_size: int | None
    ) -> Feeding | None:
        """Settles what the settings leave to the device. Until then, batches hold pixels.

        Args:
            gpu: Whether the step runs on GPUs.
            xla: Whether XLA compiles it.
            examples: How many examples the whole run trains on, if that is known.
            earlier_size: The `train_size` that a resumed run has had so far.

        Returns:
            The choice, or None if this task has none to make.
        """
        return None

    def resident_set(self) -> Batch | None:
        """Returns the whole training set, if the step is to keep and sample it on the device."""
        return None

    def prepare(self, inputs: Tensors, labels: Tensors, keys: Any) -> tuple[Tensors, Tensors]:
        """Turns a batch into the model's inputs and the labels, inside the compiled step.

        Args:
            inputs: The batch's inputs.
            labels: Its labels. In training they include `category`, by which each was drawn.
            keys: In training, an int32 for each example from which `training.common.hashing`
                makes its random numbers. Otherwise None.

        Returns:
            Inputs and labels. Where the label `counted` is 0, an example counts in no category.
        """
        return inputs, labels

    def groups(self, split: str) -> Groups:
        """Names groups of the examples of `test` or `UNBALANCED_VAL`, to be reported apart.

        The run measures `UNBALANCED_VAL`, once at its end, only if it has groups.
        """
        return {}

    def calibrates(self, model: keras.Model) -> bool:
        """Tells whether the model's logits are to be fitted with a temperature after training."""
        return False

    def logits(self, outputs: Any, labels: Tensors) -> Any:
        """Returns those logits, `(examples, choices)`."""
        return outputs["logits"] if isinstance(outputs, dict) else outputs

    def examine(self, model: keras.Model) -> dict[str, Any]:
        """Returns more entries for `results.json`."""
        return {}
