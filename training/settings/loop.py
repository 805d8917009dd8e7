"""The settings of the training loop."""

from typing import Literal

from pydantic.dataclasses import dataclass

from training.common.fields import CHECKED, number, whole

Schedule = Literal["cooldown", "constant", "staircase", "cosine"]
Precision = Literal["auto", "float32", "bfloat16", "float16"]


@dataclass(frozen=True, config=CHECKED)
class LoopSettings:
    """What every task has. The defaults are the compact recipes. The manual describes each key."""

    optimizer: Literal["radam", "sgd", "adam", "lamb", "muon"] = "radam"
    learning_rate: float = number(2.5e-3)
    momentum: float = number(0.9, most=0.9999)
    beta_2: float = number(0.99, least=0.7, most=0.99999)
    schedule: Schedule = "cooldown"
    warmup_epochs: float = number(0.0)
    weight_decay: float = number(0.0)
    clip_norm: float = number(5.0)
    precision: Precision = "auto"
    lesson_steps: int = whole(200, least=1)
    validation_size: int = whole(580, least=1)
    test_size: int = whole(4000, least=1)

    def unread(self) -> dict[str, str]:
        """Returns the keys that the values of the others leave without effect, each with why."""
        return {"beta_2": "the optimizer is sgd"} if self.optimizer == "sgd" else {}
