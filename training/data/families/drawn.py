"""Matrices of line drawings in no fixed style, which `training.puzzles` generates by default."""

from training.data.drawn import SIDE
from training.data.drawn.source import VARIANTS, open_drawn
from training.data.families.family import Family, Versions

FAMILY = Family(
    name="drawn",
    generate=open_drawn,
    side=SIDE,
    variants=Versions(tuple(VARIANTS), "simple"),
    as_files=True,
)
