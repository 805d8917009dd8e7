"""Layers that only stored models name: `latent`, `pyramid`, and earlier designs of `general`.

Importing them registers them, so that those files load. Nothing builds a new model from them.
"""

from keras_relational.models.stored.deep_reader import DeepReader
from keras_relational.models.stored.deep_reasoner import DeepReasoner
from keras_relational.models.stored.latent_reader import LatentReader
from keras_relational.models.stored.pyramid_reader import PyramidReader
from keras_relational.models.stored.reader import InkReader
from keras_relational.models.stored.reasoner import GridReasoner
from keras_relational.models.stored.row_judge import RowJudge

__all__ = [
    "DeepReader",
    "DeepReasoner",
    "GridReasoner",
    "InkReader",
    "LatentReader",
    "PyramidReader",
    "RowJudge",
]
