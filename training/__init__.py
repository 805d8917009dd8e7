"""From data to an exported model: generators, curricula, the training loop and export.

Nothing here loads TensorFlow until it is needed, so that `--help` answers at once.
"""

from training import data, export

__all__ = ["data", "export"]
