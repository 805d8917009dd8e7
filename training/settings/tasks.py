"""The whole settings of each task."""

from typing import Literal

from pydantic import field_validator
from pydantic.dataclasses import dataclass

from serving.formats.rules import PGM_RULES, RAVEN_RULES
from training.common.fields import CHECKED, number, spelled, whole
from training.data.families.pgm import PgmSettings
from training.settings.curricula import CurriculumSettings
from training.settings.loop import EncoderSettings, LoopSettings, Precision, Schedule

_RULES = tuple(dict.fromkeys([*PGM_RULES, *RAVEN_RULES]))


@dataclass(frozen=True, config=CHECKED)
class Settings(CurriculumSettings, PgmSettings, EncoderSettings):
    """For puzzles: the model and its losses, and how training puzzles are fed and augmented.

    Attributes:
        rule_weight: The weight of the rule labels' loss; 10 for the slot models.
        attribute_weight: That of the attribute labels' loss; 1 for the slot models.
        projections: For `comparator`: the first level's projections. 0 is the model's own number.
        combiner: For compact `comparator`: `dense` gives all comparisons to one network, as the
            paper does.
        bins: For `general`: the bins of its histograms, by default 20. 0 leaves them out.
        projection_dim: For `general`: the dimensions of its histograms. 0 is its own, which is 1.
        rule_labels: For `general`: `bits` learns from the meta-target even where triples are known.
        keep: `best` tests and exports the most accurate weights on validation, the starting ones
            included. That is the default for files in `training.puzzles` or with `--init`, where a
            lesson is also at most an epoch, or 20 steps.
        train_size: The size of a fixed set of generated puzzles. With 0 every puzzle is new.
        drawing: Whether the `host` draws generated puzzles, or the training step on the `device`.
        wear: The share of puzzles that are blurred, saved as JPEG at quality 40 to 95, shifted by
            up to 2 pixels, or given bits of frame.
        variety: For `general`: the share that is mirrored, turned, scaled, blurred and inked anew.
        outliers: For `slots` and `scale-free`, which have 0.02: the share with foreign panels,
            which teach the model to warn of those.
        disturbance: For `general`, which has 0.3, and `slots`, which then gets an aligner: the
            share that is moved, scaled and tinted.
        aligner_steps: The steps for which a new aligner first trains alone.
        random_labels: Categories, with commas between, whose training puzzles get random answers.
            Their other labels stay true.
        random_label_share: The share of those puzzles that get one.
    """

    rule_weight: float = number(1.0)
    attribute_weight: float = number(100.0)
    projections: int = whole(0, most=4096)
    combiner: Literal["shared", "dense"] = "shared"
    bins: int | None = whole(None, most=1024)
    projection_dim: int = whole(0, most=10)
    rule_labels: Literal["richest", "bits"] = "richest"
    keep: Literal["last", "best"] = "last"
    train_size: int | None = whole(None, most=10**8)
    drawing: Literal["auto", "device", "host"] = "auto"
    wear: float = number(0.0, most=1)
    variety: float = number(0.0, most=1)
    outliers: float = number(0.0, most=1)
    disturbance: float = number(0.0, most=1)
    aligner_steps: int = whole(4000)
    random_labels: str = ""
    random_label_share: float = number(1.0, most=1)

    @field_validator("random_labels")
    @classmethod
    def _spell_categories(cls, text: str) -> str:
        """Rules have one spelling. Other names may be the data's own, and are checked with it."""
        try:
            return spelled(text, _RULES)
        except ValueError:
            return ",".join(sorted({name.strip() for name in text.split(",")} - {""}))

    def unread(self) -> dict[str, str]:
        unread = super().unread()
        if not self.disturbance:
            unread["aligner_steps"] = "disturbance is 0"
        if not self.random_labels:
            unread["random_label_share"] = "random_labels names no category"
        return unread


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
