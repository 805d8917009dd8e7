"""The models that can be trained on puzzles, each with its recipes."""
