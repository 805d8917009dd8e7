"""The settings of what is done to any training puzzle."""

from typing import Literal

from pydantic import field_validator
from pydantic.dataclasses import dataclass

from serving.formats.rules import PGM_RULES, RAVEN_RULES
from training.common.fields import CHECKED, number, spelled, whole

_RULES = tuple(dict.fromkeys([*PGM_RULES, *RAVEN_RULES]))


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
    random_label_share: float = number(1.0, most=1)

    @field_validator("random_labels")
    @classmethod
    def _spell_categories(cls, text: str) -> str:
        """Rules have one spelling. Other names may be the data's own, and are checked with it."""
        try:
            return spelled(text, _RULES)
        except ValueError:
            return ",".join(sorted({name.strip() for name in text.split(",")} - {""}))
