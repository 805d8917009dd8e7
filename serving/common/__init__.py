"""Plumbing that serving and training share. It imports nothing else of either."""
