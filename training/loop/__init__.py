"""The one training loop, for every task. `run.run` is the way in."""
