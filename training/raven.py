"""`python -m training.raven`: train a solver for RAVEN puzzles, and export it."""

from serving import cli
from training.puzzle_command import main

if __name__ == "__main__":
    cli.run(lambda: main("raven"))
