"""The optimizer and the learning rate that the settings ask for."""

import keras

from keras_relational.optimizers import RAdam
from training.settings import Settings

#: The part of the run over which `cooldown` takes the rate to zero.
_COOLDOWN = 0.3


def build_optimizer(settings: Settings) -> keras.optimizers.Optimizer:
    if settings.optimizer == "sgd":
        return keras.optimizers.SGD(settings.learning_rate, momentum=settings.momentum)
    return RAdam(settings.learning_rate, beta_1=settings.momentum, beta_2=settings.beta_2)


def learning_rate(settings: Settings, fraction_done: float, epochs_done: float) -> float:
    """Returns the rate of the next step. No schedule keeps state, so a run can be lengthened."""
    if settings.schedule == "cooldown":
        return settings.learning_rate * min(1.0, (1 - fraction_done) / _COOLDOWN)
    if settings.schedule == "staircase":
        return settings.learning_rate * 0.2 ** (epochs_done // 10)
    return settings.learning_rate
