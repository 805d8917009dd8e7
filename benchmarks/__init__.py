"""Measurements behind the figures in `docs/results.md`. Run them on an idle machine."""
