"""A user's own puzzles of any kind, which come as files and have no generator."""

from training.data.families.family import Family

FAMILY = Family(name="puzzles", own_command=True)
