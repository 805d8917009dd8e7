"""All our generators' puzzles together, on which the shipped `general` is trained."""

from training.data.families.family import Family, Versions
from training.data.mixed import SIDE
from training.data.mixed_wide import VARIANTS

FAMILY = Family(
    name="mixed",
    generate=lambda variant="rich", **arguments: VARIANTS[variant].open(**arguments),
    side=SIDE,
    variants=Versions(tuple(VARIANTS), "rich"),
)
