"""Saying which of two sprites is larger, brighter or further right."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from keras_relational.analysis.extrapolation import truncate
from keras_relational.models import build_pair_model
from serving.common.errors import UserError
from training.common import plugins
from training.data.source import Batch
from training.data.sprites.pairs import ATTRIBUTES, Gallery, Pairs, draw_pairs
from training.settings import SpriteSettings
from training.tasks.task import Measures, Task, choice_measures, own_model


class SpriteTask(Task):
    """Trains and validates on the lower values of an attribute, and tests on the others."""

    metric = "accuracy"
    categories: tuple[str, ...] = ("pairs",)

    def __init__(
        self, model: str, attribute: str, train: Gallery, test: Gallery, settings: SpriteSettings
    ) -> None:
        self._model, self._settings, self.epoch_size = model, settings, settings.train_size
        classes = np.arange(ATTRIBUTES[attribute])
        lower = (
            truncate(classes, settings.truncation) if 0 < settings.truncation < 1 else classes < 0
        )
        if min(lower.sum(), (~lower).sum()) < 2:
            raise UserError(
                f"--set truncation={settings.truncation}: leaves fewer than two of the "
                f"{len(classes)} values of {attribute} to train or test on; move it towards 0.5"
            )
        self._test, self._attribute = test, attribute
        self._classes = {"within": classes[lower], "beyond": classes[~lower], "overall": classes}
        self._pairs = {
            "train": draw_pairs(train, attribute, classes[lower], settings.train_size, 0),
            "val": draw_pairs(train, attribute, classes[lower], settings.validation_size, 1),
            "test": draw_pairs(test, attribute, classes[~lower], settings.test_size, 2),
        }
        self._answers = {split: pairs.answers for split, pairs in self._pairs.items()}

    def build_model(self, start: keras.Model | None = None) -> keras.Model:
        """A gallery that gives embeddings, not pictures, gets a model without an encoder."""
        if plugins.is_plugin(self._model):
            return own_model(self._model, ("first", "second"), shape=(None, 3))
        example = self._pairs["train"].inputs(slice(1))["first"]
        embedded = example.ndim == 2
        return build_pair_model(
            self._model,
            None if embedded else self._settings.encoder,
            latents=example.shape[1] if embedded else self._settings.latents,
            projection_dim=self._settings.projection_dim,
            comparison=self._settings.comparison,
            hidden=self._settings.hidden,
        )

    def held_out_size(self, split: str) -> int:
        return len(self._pairs[split])

    def held_out(self, split: str, indices: Sequence[int]) -> Batch:
        rows = np.asarray(indices)
        labels = {"answers": self._answers[split][rows]}
        return Batch(self._pairs[split].inputs(rows), labels, np.ones((len(rows), 1), bool))

    def probe(self, part: str, count: int, stream: int) -> Pairs:
        """Draws more test pairs: `within` or `beyond` the training range, or `overall`."""
        return draw_pairs(self._test, self._attribute, self._classes[part], count, 3 + stream)

    def measure(self, outputs: Any, labels: dict[str, Any]) -> Measures:
        return choice_measures(outputs, labels["answers"])
