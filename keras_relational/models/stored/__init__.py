"""Layers that only stored models name: `latent`, `pyramid`, and earlier designs of `general`.

Importing them registers them, so that those files load. Nothing builds a new model from them.
"""

from keras_relational.models.stored import latent, pyramid, readers, reasoner
from keras_relational.models.stored.deep_reasoner import DeepReasoner

__all__ = ["DeepReasoner", "latent", "pyramid", "readers", "reasoner"]
