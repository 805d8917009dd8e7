"""Finds the panels of a puzzle in pictures."""
