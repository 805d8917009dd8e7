"""The settings of the training loop, and of the pre-training that may come before it."""

from typing import Literal

from pydantic.dataclasses import dataclass

from training.common.fields import CHECKED, number, whole

Schedule = Literal["cooldown", "constant", "staircase", "cosine"]
Precision = Literal["auto", "float32", "bfloat16", "float16"]


@dataclass(frozen=True, config=CHECKED)
class LoopSettings:
    """What every task has. A model's recipe may bring other defaults.

    Attributes:
        optimizer: `muon`, which `general` has, is Muon for the kernels and Adam for the rest.
        learning_rate: 0.004 for `general` and 0.008 for `mxgnet`. With `--init`, 5e-4 for `general`
            and 5e-5 for `slots` and `scale-free`.
        momentum: Also RAdam's β₁.
        beta_2: The decay of the squared gradients' mean.
        schedule: `cooldown` falls linearly to zero over the last 30%. `staircase` multiplies by 0.2
            every 10 epochs.
        warmup_epochs: The rate first rises linearly for this long.
        weight_decay: An L2 term in the loss, on all weights. `muon` shrinks its kernels directly.
        clip_norm: The most for the gradient's norm; 2 for `general`. 0 is off.
        precision: `auto` chooses by the device. `len` and `t-len` have `float32`.
        lesson_steps: The steps between validation passes.
        validation_size: The most examples in a validation pass.
        test_size: The most examples in the final test.
        reuse: The most steps on one batch, for a device that would else wait for the host. Above 1,
            the batches depend on the timing, so a run does not repeat exactly.
    """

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
    reuse: int = whole(1, least=1)

    def unread(self) -> dict[str, str]:
        """Returns the keys that the values of the others leave without effect, each with why."""
        return {"beta_2": "the optimizer is sgd"} if self.optimizer == "sgd" else {}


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
