"""Puzzles, and the files that they come in."""

from serving.formats.npz import read_npz
from serving.formats.puzzle import Puzzle
from serving.formats.sources import read_puzzles

__all__ = ["Puzzle", "read_npz", "read_puzzles"]
