"""Data to train on: generated, or read from the official files or from TFDS."""

from training.data.loading import examples, load
from training.data.opening import open_sprites

__all__ = ["examples", "load", "open_sprites"]
