"""Puzzles, and the files that they come in."""

from serving.formats.npz import read_npz
from serving.formats.pictures.picture_sets import read_pictures
from serving.formats.pictures.stated_grid import Grid
from serving.formats.puzzle import Puzzle
from serving.formats.sources import read_puzzles

__all__ = ["Grid", "Puzzle", "read_npz", "read_pictures", "read_puzzles"]
