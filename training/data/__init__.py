"""Data to train on: generated, or read from the official files or from TFDS."""

from training.data.loading import load
from training.data.opening import open_sprites

__all__ = ["load", "open_sprites"]
