"""What there is to learn. Each task plugs into the one training loop."""
