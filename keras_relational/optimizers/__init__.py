"""Optimizers that Keras lacks."""

from keras_relational.optimizers.radam import RAdam

__all__ = ["RAdam"]
