"""The subcommands of `python -m serving`: each has `add_flags` and `run`."""
