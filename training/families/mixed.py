"""All our generators' puzzles together, on which the shipped `general` is trained."""

from training.data.mixed import GeneratedMixed
from training.families.family import Family

FAMILY = Family(name="mixed", generate=GeneratedMixed.open, side=GeneratedMixed.side)
