"""All our generators' puzzles together, on which the shipped `general` is trained."""

from training.data.families.family import Family
from training.data.mixed import GeneratedMixed

FAMILY = Family(name="mixed", generate=GeneratedMixed.open, side=GeneratedMixed.side)
