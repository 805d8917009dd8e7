"""The settings of what is done to any training puzzle."""

from typing import Literal

from pydantic import field_validator
from pydantic.dataclasses import dataclass

from serving.formats.rules import PGM_RULES, RAVEN_RULES
from training.common.fields import CHECKED, number, spelled, whole

_RULES = tuple(dict.fromkeys([*PGM_RULES, *RAVEN_RULES]))


@dataclass(frozen=True, config=CHECKED)
class FeedingSettings:
    """How training puzzles reach the model, and what is done to them on the way.

    Attributes:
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
