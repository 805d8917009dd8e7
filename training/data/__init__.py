"""Puzzles to train on: generated, or read from the official files."""

from training.data.loading import load

__all__ = ["load"]
