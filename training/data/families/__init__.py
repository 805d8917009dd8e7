"""The families of puzzles, one module each."""
