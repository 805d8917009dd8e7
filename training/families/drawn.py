"""Matrices of line drawings in no fixed style, which `training.puzzles` generates by default."""

from training.data.drawn import SIDE
from training.data.drawn.source import GeneratedDrawn
from training.families.family import Family

FAMILY = Family(name="drawn", generate=GeneratedDrawn.open, side=SIDE, as_files=True)
