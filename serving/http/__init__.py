"""The HTTP server behind `python -m serving serve`."""
