"""TensorFlow Datasets: reading what it has prepared, and our generators as its builders.

Importing `training.data.tfds.builders` registers the builders.
"""
