"""Plumbing that all of training shares. It imports nothing else of training."""
