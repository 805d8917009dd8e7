"""Finds the cells of a matrix and of its candidates within a picture. `search.py` is the way in."""
