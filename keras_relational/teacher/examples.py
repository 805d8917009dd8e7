"""Random access to examples that have a group each, in arrays or in a `PyDataset`."""

from typing import Any

import keras
import numpy as np

#: `(x, y)`, or whatever tuple a `PyDataset` gives.
Batch = tuple[Any, ...]


class GroupedExamples:
    """Takes the `x`, `y` and `groups` of a `GroupSampler`.

    Attributes:
        groups: Each example's group, as text.
    """

    def __init__(self, x: Any, y: Any, groups: Any) -> None:
        self.groups = np.asarray(groups).astype(str)
        if self.groups.ndim != 1 or not len(self.groups):
            raise ValueError(
                f"`groups` must name one group for each example. Received shape {self.groups.shape}"
            )
        self._dataset = x if isinstance(x, keras.utils.PyDataset) else None
        if self._dataset is None:
            if y is None:
                raise ValueError("`y` may be None only if `x` is a PyDataset.")
            self._arrays = _as_arrays((x, y))
            lengths = {_length(array) for array in keras.tree.flatten(self._arrays)}
        else:
            if y is not None or not x.num_batches:
                raise ValueError(
                    "A PyDataset must have a known, positive number of batches, and give its own "
                    "targets: pass y=None."
                )
            last = x.num_batches - 1
            self._batch_size = _length(self._load(0))
            lengths = {last * self._batch_size + _length(self._load(last))}
        if wrong := lengths - {len(self.groups)}:
            raise ValueError(
                f"`x` and `y` must have an example for each of the {len(self.groups)} entries of "
                f"`groups`. Received {min(wrong)} examples"
            )

    def take(self, rows: np.ndarray) -> Batch:
        if self._dataset is None:
            return _rows_of(self._arrays, rows)
        indices, offsets = np.divmod(rows, self._batch_size)
        parts = []
        for index in np.unique(indices).tolist():
            batch = self._load(index)
            expected = min(self._batch_size, len(self.groups) - index * self._batch_size)
            if _length(batch) != expected:
                raise ValueError(
                    "All but the last of a PyDataset's batches must have one size. "
                    f"Batch {index} has {_length(batch)} examples, and not {expected}"
                )
            parts.append(_rows_of(batch, offsets[indices == index]))
        by_index = keras.tree.map_structure(lambda *arrays: np.concatenate(arrays), *parts)
        return _rows_of(by_index, np.argsort(np.argsort(indices, kind="stable")))

    def _load(self, index: int) -> Batch:
        assert self._dataset is not None
        batch = self._dataset[index]
        if not isinstance(batch, tuple | list) or len(batch) not in (2, 3):
            raise ValueError("A PyDataset must give (x, y) or (x, y, sample_weight).")
        return _as_arrays(tuple(batch))


def _as_arrays(batch: Batch) -> Batch:
    return tuple(map(_structure_of_arrays, batch))


def _structure_of_arrays(value: Any) -> Any:
    """A list of arrays is several inputs, and becomes a tuple, since tf.data takes no lists."""
    if isinstance(value, dict):
        return {key: _structure_of_arrays(part) for key, part in value.items()}
    if isinstance(value, list | tuple) and value and getattr(value[0], "shape", ()):
        return _as_arrays(tuple(value))
    return keras.ops.convert_to_numpy(value) if keras.ops.is_tensor(value) else np.asarray(value)


def _rows_of(batch: Batch, rows: np.ndarray) -> Batch:
    return keras.tree.map_structure(lambda array: array.take(rows, axis=0), batch)


def _length(arrays: Any) -> int:
    return len(np.atleast_1d(keras.tree.flatten(arrays)[0]))
