"""`python -m training.pgm`: train a solver for PGM puzzles, and export it."""

from serving.common import cli
from training.commands.puzzle_command import main

if __name__ == "__main__":
    cli.run(lambda: main("pgm"))
