"""Random numbers inside a compiled step, made by hashing integer keys.

They need no state, so a resumed run gets the same ones, and so does every backend and device.
"""

from typing import Any

from keras import ops

Tensor = Any

#: The multipliers of MurmurHash3's finaliser, and the golden ratio, as signed 32-bit integers.
_FIRST, _SECOND, _GOLDEN = -2048144789, -1028477387, -1640531535


def derive(keys: Tensor, stream: Tensor | int) -> Tensor:
    """Returns new int32 keys, unrelated for each key and stream. The two broadcast."""
    return _mix(_mix(keys) + (ops.cast(stream, "int32") + 1) * _GOLDEN)


def uniform(keys: Tensor, stream: Tensor | int) -> Tensor:
    """Returns a float32 from 0 up to, but not including, 1 for each key and stream."""
    return ops.cast(_shifted(derive(keys, stream), 8), "float32") / 2**24


def below(keys: Tensor, stream: Tensor | int, limit: Tensor | int) -> Tensor:
    """Returns an int32 from 0 up to, but not including, `limit` for each key and stream."""
    return ops.mod(_shifted(derive(keys, stream), 1), limit)


def _mix(bits: Tensor) -> Tensor:
    bits = ops.bitwise_xor(bits, _shifted(bits, 16)) * _FIRST
    bits = ops.bitwise_xor(bits, _shifted(bits, 13)) * _SECOND
    return ops.bitwise_xor(bits, _shifted(bits, 16))


def _shifted(bits: Tensor, places: int) -> Tensor:
    """Shifts right, and clears the copies of the sign bit that this brings in."""
    return ops.bitwise_and(ops.right_shift(bits, places), (1 << (32 - places)) - 1)
