"""Puzzles, and the files that they come in."""

from serving.formats.npz import read_npz
from serving.formats.picture_sets import read_pictures
from serving.formats.puzzle import Puzzle
from serving.formats.sources import read_puzzles
from serving.formats.stated_grid import Grid

__all__ = ["Grid", "Puzzle", "read_npz", "read_pictures", "read_puzzles"]
