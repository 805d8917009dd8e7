"""Pre-training an encoder as a β-VAE."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_relational.models import build_vae
from training.data.source import Batch
from training.data.unlabelled import Unlabelled
from training.settings import EncoderSettings
from training.tasks.task import Measures, Task

#: Puzzle panels are scored as the papers see them, at this many pixels.
_LARGEST_SIDE = 80


class VaeTask(Task):
    """The pixels' cross-entropy plus β times the divergence from the prior, in nats a picture.

    Args:
        pictures: What to learn from.
        build_user: Builds a model with the encoder that is to be pre-trained.
        settings: They hold β.
        coarse: Whether to reconstruct at half the side, which is cheaper. A pixel then counts
            four times, so β means the same.
    """

    metric = "divergence"
    categories: tuple[str, ...] = ("pictures",)
    epoch_size = 1_000_000

    def __init__(
        self,
        pictures: Unlabelled,
        build_user: Callable[[], keras.Model],
        settings: EncoderSettings,
        coarse: bool,
    ) -> None:
        self._pictures, self._build_user, self._settings = pictures, build_user, settings
        self._coarseness = 1 + coarse
        self._side = min(pictures.held_out([0]).shape[1], _LARGEST_SIDE) // self._coarseness

    def build_model(self, start: keras.Model | None = None) -> keras.Model:
        return build_vae(self._build_user(), self._side)

    def draw(self, categories: Sequence[int], rng: np.random.Generator) -> Batch:
        return _batch(self._pictures.draw(len(categories), rng))

    def held_out_size(self, split: str) -> int:
        return self._settings.validation_size if split == "val" else self._settings.test_size

    def held_out(self, split: str, indices: Sequence[int]) -> Batch:
        return _batch(self._pictures.held_out([2 * i + (split == "test") for i in indices]))

    def measure(self, outputs: Any, labels: dict[str, Any]) -> Measures:
        ink = ops.expand_dims(1 - ops.cast(labels["pictures"], "float32") / 255, -1)
        shrink = ink.shape[1] // self._side
        ink = ops.average_pool(ink, shrink, shrink, data_format="channels_last")[..., 0]
        errors = ops.binary_crossentropy(ink, outputs["ink"], from_logits=True)
        loss = ops.sum(errors, axis=(1, 2)) * self._coarseness**2
        mean, log_variance = outputs["mean"], outputs["log_variance"]
        divergence = ops.sum(mean**2 + ops.exp(log_variance) - log_variance - 1, axis=1) / 2
        objective = loss + self._settings.beta * divergence
        return Measures(objective, loss, divergence, ops.zeros_like(loss))


def _batch(pictures: np.ndarray) -> Batch:
    return Batch({"pictures": pictures}, {"pictures": pictures}, np.ones((len(pictures), 1), bool))
