"""The settings of the PGM generator, and of what is done to any training puzzle."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, field_validator
from pydantic.dataclasses import dataclass

from serving.formats.rules import PGM_RULES, RAVEN_RULES
from training.data.pgm.generator import PgmGenerator
from training.data.pgm.readings import READINGS
from training.data.pgm.scene import DIMENSIONS
from training.settings.fields import CHECKED, number, some_of, spelled, whole

_RULES = tuple(dict.fromkeys([*PGM_RULES, *RAVEN_RULES]))


@dataclass(frozen=True, config=CHECKED)
class PgmSettings:
    """The attributes of `PgmGenerator` that `--set` reaches. The defaults are its own."""

    triples: Annotated[str, AfterValidator(lambda x: spelled(x, PGM_RULES))] = some_of(PGM_RULES)
    most_rules: int = whole(PgmGenerator.most_rules, least=1, most=4)
    distraction: float = number(PgmGenerator.distraction, most=1)
    distractors: Annotated[str, AfterValidator(lambda x: spelled(x, DIMENSIONS))] = some_of(
        DIMENSIONS
    )
    distractor_mean: float | None = number(PgmGenerator.distractor_mean)
    distractor_spread: float = number(PgmGenerator.distractor_spread)
    readings: str = Field(
        default=PgmGenerator.readings,
        pattern=f"^({'|'.join(READINGS)})$",
        description=f"one of {', '.join(READINGS)}",
    )


@dataclass(frozen=True, config=CHECKED)
class FeedingSettings:
    """How training puzzles reach the model, and what is done to them on the way."""

    train_size: int | None = whole(None, most=10**8)
    drawing: Literal["auto", "device", "host"] = "auto"
    wear: float = number(0.0, most=1)
    variety: float = number(0.0, most=1)
    outliers: float = number(0.0, most=1)
    disturbance: float = number(0.0, most=1)
    aligner_steps: int = whole(4000)
    random_labels: str = ""

    @field_validator("random_labels")
    @classmethod
    def _spell_categories(cls, text: str) -> str:
        """Rules have one spelling. Other names may be the data's own, and are checked with it."""
        try:
            return spelled(text, _RULES)
        except ValueError:
            return ",".join(sorted({name.strip() for name in text.split(",")} - {""}))
