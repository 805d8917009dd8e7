"""The whole settings of each task, put together from those of its parts."""

from typing import Literal

from pydantic.dataclasses import dataclass

from training.common.fields import CHECKED, number, whole
from training.data.families.pgm import PgmSettings
from training.settings.curricula import CurriculumSettings
from training.settings.data import FeedingSettings
from training.settings.loop import LoopSettings, Precision, Schedule
from training.settings.models import EncoderSettings, SolverSettings


@dataclass(frozen=True, config=CHECKED)
class Settings(CurriculumSettings, FeedingSettings, PgmSettings, SolverSettings, EncoderSettings):
    """For puzzles. A dataclass lists the keys of its last parent first."""


@dataclass(frozen=True, config=CHECKED)
class SetSettings(LoopSettings):
    """For the maximum of a set. Unclipped, RAdam's first steps diverge on numbers up to 100.

    Attributes:
        train_size: The fixed sets that it trains on.
    """

    schedule: Schedule = "cosine"
    clip_norm: float = number(1.0)
    precision: Literal["float32"] = "float32"
    lesson_steps: int = whole(625, least=1)
    train_size: int = whole(10_000, least=1, most=10**7)
    validation_size: int = whole(2000, least=1, most=10**6)
    test_size: int = whole(2000, least=1, most=10**6)


@dataclass(frozen=True, config=CHECKED)
class SpriteSettings(EncoderSettings):
    """For comparing sprites.

    Attributes:
        train_size: The fixed pairs that it trains on.
        truncation: The part of the range that is trained on. 0.6 is 4 of 6 sizes, 20 of 32
            positions and 6 of 10 colours.
        encoder: `moments` is our `MomentEncoder`, and `cnn` the paper's encoder.
        projection_dim: As in `LowDimComparator`.
        comparison: As in `LowDimComparator`.
        hidden: The comparator's hidden width; 4 at the `paper` size.
    """

    learning_rate: float = number(0.02)
    precision: Precision = "float32"
    lesson_steps: int = whole(250, least=1)
    train_size: int = whole(60_000, least=1, most=10**7)
    validation_size: int = whole(1000, least=1, most=10**7)
    test_size: int = whole(20_000, least=1, most=10**7)
    truncation: float = number(0.6, most=1)
    encoder: Literal["moments", "cnn"] = "moments"
    latents: int = whole(10, least=1, most=4096)
    pretrain_steps: int = whole(500)
    projection_dim: int = whole(1, least=1, most=4096)
    comparison: Literal["difference", "absolute", "concat"] = "difference"
    hidden: int = whole(16, least=1, most=4096)
