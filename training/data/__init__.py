"""Data to train on: generated, or read from the official files or from TFDS."""

from training.families.loading import examples, load
from training.families.opening import open_sprites

__all__ = ["examples", "load", "open_sprites"]
