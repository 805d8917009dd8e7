"""Keras layers and models for relational reasoning that extrapolates.

Importing the package registers every class, so `keras.saving.load_model` needs no
`custom_objects`.
"""

from keras_relational import layers, models, optimizers, teacher

__version__ = "0.1.0"
__all__ = ["__version__", "layers", "models", "optimizers", "teacher"]
