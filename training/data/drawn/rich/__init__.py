"""The variant `rich`: more figures and rules, made-up shapes, and figures put together."""
