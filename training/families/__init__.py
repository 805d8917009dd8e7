"""The families of puzzles, one module each. `register` adds one from outside the package."""

from training.data.source import Batch
from training.families.family import Family
from training.families.table import register

__all__ = ["Batch", "Family", "register"]
