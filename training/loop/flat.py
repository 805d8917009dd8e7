"""Many tensors as one vector, which takes one operation to update and one to send."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from keras import ops

Shape = Sequence[int]


def flatten(tensors: Sequence[Any]) -> Any:
    return ops.concatenate([ops.reshape(tensor, (-1,)) for tensor in tensors])


def unflatten(vector: Any, shapes: Sequence[Shape]) -> list[Any]:
    """Cuts a vector, or a NumPy array, back into tensors of these shapes."""
    library = np if isinstance(vector, np.ndarray) else ops
    ends = np.cumsum([math.prod(shape) for shape in shapes]).tolist()
    parts = library.split(vector, ends[:-1]) if len(shapes) > 1 else [vector]
    return [library.reshape(part, tuple(shape)) for part, shape in zip(parts, shapes, strict=True)]
