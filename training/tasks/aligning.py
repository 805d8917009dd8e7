"""Trains a new aligner alone, before the run that it is part of begins.

It needs only a puzzle's profiles, so a step is many times cheaper than one of the whole model. And
a reader that is already trained is spared the steps in which its windows would miss the shapes.
"""

from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_relational.models.slots.aligner import Aligner
from serving.common.cli import note
from training.data.disturbance import disturbed
from training.data.source import PuzzleSource
from training.data.wear import worn
from training.settings import Settings
from training.tasks import slot_losses

_BATCH, _MOST_PUZZLES, _LEARNING_RATE = 32, 20_000, 2e-3
#: Half the examples start from a false estimate, of up to this much. The aligner then sees them
#: in a new pose each time, and cannot learn them by heart.
_FALSE_START = np.array([4, 4, 0.08, 0])


class _FromProfiles(keras.Model):
    def __init__(self, aligner: Aligner) -> None:
        super().__init__(name="aligning")
        self.aligner, self.built = aligner, True

    def call(self, inputs: tuple[Any, Any]) -> Any:
        return self.aligner.refine(*inputs)[1]


def train_aligner(aligner: Aligner, source: PuzzleSource, settings: Settings) -> None:
    """Makes `settings.aligner_steps` steps, on as many of the source's training puzzles."""
    steps, rng = settings.aligner_steps, np.random.default_rng(0)
    note(f"Training the aligner alone for {steps:,} steps")
    count = min(steps, _MOST_PUZZLES, source.size("train"))
    chunks = [range(start, min(start + _BATCH, count)) for start in range(0, count, _BATCH)]
    made = [_examples(aligner, source, chunk, settings, rng) for chunk in chunks]
    profiles, poses = map(np.concatenate, zip(*made, strict=True))

    rate = keras.optimizers.schedules.CosineDecay(
        0.0, steps, warmup_target=_LEARNING_RATE, warmup_steps=steps // 50 + 1
    )
    model = _FromProfiles(aligner)
    model.compile(keras.optimizers.Adam(rate, beta_2=0.99), slot_losses.poses, jit_compile=True)
    model.fit(_batches(profiles, poses, rng), steps_per_epoch=steps, shuffle=False, verbose=0)


def _examples(
    aligner: Aligner,
    source: PuzzleSource,
    indices: range,
    settings: Settings,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the profiles and the poses of these puzzles, once they are worn and disturbed."""
    contexts = source.take("train", indices).inputs["context"]
    contexts = np.stack([worn(x, rng) if rng.random() < settings.wear else x for x in contexts])
    keys = ops.convert_to_tensor(np.array(indices, np.int32))
    panels, poses = disturbed({"context": contexts}, keys, settings.disturbance)
    _, profiles = aligner.measure(panels["context"])
    return ops.convert_to_numpy(profiles), ops.convert_to_numpy(poses)


def _batches(profiles: np.ndarray, poses: np.ndarray, rng: np.random.Generator) -> Iterator[Any]:
    while True:
        rows, others = rng.integers(len(poses), size=(2, _BATCH))
        # Profiles grow in step with the contrast, so each puzzle can take that of another.
        labels = np.concatenate([poses[rows, :3], poses[others, 3:]], axis=1)
        gains = np.exp(labels[:, 3] - poses[rows, 3])[:, None, None, None]
        false_starts = _FALSE_START * rng.uniform(-1, 1, labels.shape)
        starts = np.where(rng.random((_BATCH, 1)) < 0.5, false_starts, 0).astype(np.float32)
        yield (profiles[rows] * gains, starts), labels
