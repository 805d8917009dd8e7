"""What a run stores: its config, checkpoints, logs and report."""
