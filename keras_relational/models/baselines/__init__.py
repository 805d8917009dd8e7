"""The published solvers that the papers compare themselves with."""
