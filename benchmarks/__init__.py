"""Measurements behind the figures in `docs/results.md`. `python -m benchmarks` runs them all."""
