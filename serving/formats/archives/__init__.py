"""Streams the members of tar and zip archives, without extracting them."""
