"""What it takes to add a family of puzzles from outside the package."""

from training.data.families.family import Family
from training.data.families.table import register
from training.data.source import Batch

__all__ = ["Batch", "Family", "register"]
