"""The settings that shape a model, and those that weigh its losses."""

from typing import Literal

from pydantic.dataclasses import dataclass

from training.common.fields import CHECKED, number, whole
from training.settings.loop import LoopSettings


@dataclass(frozen=True, config=CHECKED)
class EncoderSettings(LoopSettings):
    """For tasks on pictures. A `latents` of 0 is the model's own width."""

    latents: int = whole(0, most=4096)
    pretrain_steps: int = whole(0)
    pretrain_seed: int | None = whole(None, most=2**31 - 1)
    beta: float = number(1.0)

    def unread(self) -> dict[str, str]:
        unread = super().unread()
        if not self.pretrain_steps:
            unread |= dict.fromkeys(("pretrain_seed", "beta"), "pretrain_steps is 0")
        return unread


@dataclass(frozen=True, config=CHECKED)
class SolverSettings:
    """For a model that solves puzzles. A size of 0, or `bins` of None, is its own."""

    rule_weight: float = number(1.0)
    attribute_weight: float = number(100.0)
    projections: int = whole(0, most=4096)
    combiner: Literal["shared", "dense"] = "shared"
    bins: int | None = whole(None, most=1024)
    projection_dim: int = whole(0, most=10)
    rule_labels: Literal["richest", "bits"] = "richest"
    keep: Literal["last", "best"] = "last"
