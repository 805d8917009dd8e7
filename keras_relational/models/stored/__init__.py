"""Layers that only stored `general` models name, such as the shipped version 1.

Importing them registers them, so that those files load. Nothing builds a new model from them.
"""

from keras_relational.models.stored.deep_reader import DeepReader
from keras_relational.models.stored.deep_reasoner import DeepReasoner
from keras_relational.models.stored.reader import InkReader
from keras_relational.models.stored.reasoner import GridReasoner

__all__ = ["DeepReader", "DeepReasoner", "GridReasoner", "InkReader"]
