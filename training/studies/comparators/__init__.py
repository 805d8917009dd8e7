"""The tables and figures of the comparators paper."""
