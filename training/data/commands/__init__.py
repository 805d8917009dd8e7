"""The subcommands of `python -m training.data`. Each has `add_flags` and `run`."""
