"""Trains the network that finds a puzzle's cells in a picture, on sheets that it draws itself."""
