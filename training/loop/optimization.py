"""The optimizer and the learning rate that the settings ask for."""

import math

import keras

from keras_relational.optimizers import RAdam
from training.settings import LoopSettings

#: The part of the run over which `cooldown` takes the rate to zero.
_COOLDOWN = 0.3


def build_optimizer(settings: LoopSettings) -> keras.optimizers.Optimizer:
    if settings.optimizer == "sgd":
        return keras.optimizers.SGD(settings.learning_rate, momentum=settings.momentum)
    kind = {"radam": RAdam, "adam": keras.optimizers.Adam, "lamb": keras.optimizers.Lamb}
    return kind[settings.optimizer](
        settings.learning_rate, beta_1=settings.momentum, beta_2=settings.beta_2, epsilon=1e-8
    )


def learning_rate(settings: LoopSettings, fraction_done: float, epochs_done: float) -> float:
    """Returns the rate of the next step. No schedule keeps state, so a run can be lengthened."""
    rate = settings.learning_rate
    if epochs_done < settings.warmup_epochs:
        rate *= epochs_done / settings.warmup_epochs
    if settings.schedule == "cooldown":
        return rate * min(1.0, (1 - fraction_done) / _COOLDOWN)
    if settings.schedule == "cosine":
        return rate * (1 + math.cos(math.pi * fraction_done)) / 2
    if settings.schedule == "staircase":
        return rate * 0.2 ** (epochs_done // 10)
    return rate
