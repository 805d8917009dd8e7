"""Sprite runs on the outputs of a frozen encoder, which take seconds and not minutes."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from training import sprites
from training.commands.job import Job
from training.commands.request import Request
from training.common.overrides import checked
from training.data.sprites import Sprites
from training.data.sprites.pairs import Gallery
from training.runs.run_folder import RunFolder
from training.settings import SpriteSettings

if TYPE_CHECKING:
    from training.tasks.task import Task

#: Pairs are drawn from at most so many sprites, each of which is encoded once.
_MOST, _BATCH = 40_000, 500
_RECIPE: dict[str, Any] = {"learning_rate": 0.02, "precision": "float32", "lesson_steps": 1000}


@dataclass(frozen=True, eq=False)
class EncodedGallery(Gallery):
    """Gives a sprite as what enters the last layer of the encoder that was pre-trained in `vae`."""

    vae: Path

    @cached_property
    def _features(self) -> np.ndarray:
        from keras import ops

        from training.runs.weights import newest_model

        whole = newest_model(RunFolder(self.vae)).get_layer("encoder")
        *earlier, kernel, _ = whole.get_weights()
        width = len(kernel)
        encoder = type(whole).from_config(
            {**whole.get_config(), "units": (*whole.units[:-1], width)}
        )
        encoder.build((None, 1, 64, 64))
        encoder.set_weights([*earlier, np.eye(width), np.zeros(width)])
        parts = np.array_split(np.arange(len(self.sprites)), -(-len(self.sprites) // _BATCH))
        pictures = (255 - 255 * Gallery.inputs(self, rows)[:, None, ..., 0] for rows in parts)
        return np.concatenate([ops.convert_to_numpy(encoder(x))[:, 0] for x in pictures])

    def inputs(self, rows: np.ndarray) -> np.ndarray:
        return self._features[rows]


@cache
def _encoded(data: str, vae: Path) -> EncodedGallery:
    whole = sprites.open_gallery(data).sprites
    rows = np.sort(np.random.RandomState(0).permutation(len(whole))[:_MOST])
    packed = None if whole.packed is None else whole.packed[rows]
    return EncodedGallery(Sprites(whole.name, whole.classes[rows], packed), vae)


def plan_request(request: Request, root: Path) -> Job:
    """Plans `training.sprites`, with the encoder frozen after pre-training."""
    job = sprites.plan_request(request, root)
    model, attribute = job.config.model, job.config.data["attribute"]
    settings, first = job.config.settings, job.pretraining
    assert isinstance(settings, SpriteSettings)
    if first is None:
        return job
    settings = replace(settings, **_RECIPE | checked(request.settings, SpriteSettings))

    def make_task() -> "Task":
        from training.tasks.sprites import SpriteTask

        names = (request.data, request.test_data or request.data)
        train, test = (_encoded(name, first.folder.path) for name in names)
        return SpriteTask(model, attribute, train, test, settings)

    config = replace(
        job.config,
        model=f"{model}-frozen",
        settings=settings,
        pretraining=None,
        command=f"with a frozen encoder: {job.config.command}",
    )
    folder = RunFolder(job.folder.path.with_name(f"frozen-{job.folder.path.name}"))
    return Job(config, folder, make_task, first, job.unread)
