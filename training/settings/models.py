"""The settings that shape a model, and those that weigh its losses."""

from typing import Literal

from pydantic.dataclasses import dataclass

from training.common.fields import CHECKED, number, whole
from training.settings.loop import LoopSettings


@dataclass(frozen=True, config=CHECKED)
class EncoderSettings(LoopSettings):
    """For tasks on pictures.

    Attributes:
        latents: The width of a picture's embedding, for sprites and in `comparator`, the WReNs and
            the MLRNs. 0 is the model's own.
        pretrain_steps: The steps of a β-VAE that first trains the encoder; 2,000 for `vae-wren`.
        pretrain_seed: The β-VAE's seed; by default `--seed`.
        beta: The β-VAE's β; 4 for `vae-wren`.
    """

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
    """For a model that solves puzzles.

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
    """

    rule_weight: float = number(1.0)
    attribute_weight: float = number(100.0)
    projections: int = whole(0, most=4096)
    combiner: Literal["shared", "dense"] = "shared"
    bins: int | None = whole(None, most=1024)
    projection_dim: int = whole(0, most=10)
    rule_labels: Literal["richest", "bits"] = "richest"
    keep: Literal["last", "best"] = "last"
