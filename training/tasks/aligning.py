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
from training.data.augmentation import disturbed, worn
from training.data.source import PuzzleSource
from training.settings import Settings

_BATCH, _MOST_PUZZLES, _LEARNING_RATE = 32, 20_000, 2e-3
#: Half the examples start from a false estimate, of up to this much. The aligner then sees them
#: in a new pose each time, and cannot learn them by heart.
_FALSE_START = np.array([4, 4, 0.08, 0])
#: For the two shifts, the logarithm of the scale, and that of the contrast.
_POSE_WEIGHTS = (0.5, 0.5, 50.0, 25.0)


class _FromProfiles(keras.Model):
    def __init__(self, aligner: Aligner) -> None:
        super().__init__(name="aligning")
        self.aligner, self.built = aligner, True

    def call(self, inputs: tuple[Any, Any]) -> Any:
        return self.aligner.refine(*inputs)[1]


def pose_loss(labels: Any, estimates: Any) -> Any:
    """The distance of each pass's estimate from the pose, in about the pixels that it costs.

    One centred shape may fit two scales. An absolute error then picks one of them, where a
    squared error would settle between the two and leave every size halfway between two values.
    """
    errors = ops.abs(estimates - labels[:, None]) * ops.convert_to_tensor(_POSE_WEIGHTS)
    return ops.mean(ops.sum(errors, axis=-1), axis=1)


def train_aligner(aligner: Aligner, source: PuzzleSource, settings: Settings) -> None:
    """Makes `settings.aligner_steps` steps, on as many of the source's training puzzles."""
    steps, rng = settings.aligner_steps, np.random.default_rng(0)
    note(f"Training the aligner alone for {steps:,} steps")
    count = min(steps, _MOST_PUZZLES, source.size("train"))
    chunks = [range(start, min(start + _BATCH, count)) for start in range(0, count, _BATCH)]
    made = [_examples(aligner, source, chunk, settings) for chunk in chunks]
    profiles, poses = map(np.concatenate, zip(*made, strict=True))

    rate = keras.optimizers.schedules.CosineDecay(
        0.0, steps, warmup_target=_LEARNING_RATE, warmup_steps=steps // 50 + 1
    )
    model = _FromProfiles(aligner)
    model.compile(keras.optimizers.Adam(rate, beta_2=0.99), pose_loss, jit_compile=True)
    model.fit(_batches(profiles, poses, rng), steps_per_epoch=steps, shuffle=False, verbose=0)


def _examples(
    aligner: Aligner, source: PuzzleSource, indices: range, settings: Settings
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the profiles and the poses of these puzzles, once they are worn and disturbed."""
    contexts = ops.convert_to_tensor(source.take("train", indices).inputs["context"])
    keys = ops.arange(indices.start, indices.stop, dtype="int32")
    if count := round(settings.wear * len(indices)):
        contexts = ops.concatenate([worn(contexts[:count], ~keys[:count])[0], contexts[count:]])
    panels, labels = disturbed(contexts, keys, settings.disturbance)
    _, profiles = aligner.measure(panels)
    return ops.convert_to_numpy(profiles), ops.convert_to_numpy(labels["poses"])


def _batches(profiles: np.ndarray, poses: np.ndarray, rng: np.random.Generator) -> Iterator[Any]:
    while True:
        rows, others = rng.integers(len(poses), size=(2, _BATCH))
        # Profiles grow in step with the contrast, so each puzzle can take that of another.
        labels = np.concatenate([poses[rows, :3], poses[others, 3:]], axis=1)
        gains = np.exp(labels[:, 3] - poses[rows, 3])[:, None, None, None]
        false_starts = _FALSE_START * rng.uniform(-1, 1, labels.shape)
        starts = np.where(rng.random((_BATCH, 1)) < 0.5, false_starts, 0).astype(np.float32)
        yield (profiles[rows] * gains, starts), labels
