"""Scores models from elsewhere on the same puzzles, and sets two side by side."""
