"""Checks of settings and input shapes, with messages that say what was received."""

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

Shape = Sequence[int | None]


def positive_int(name: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or value < 1:
        raise ValueError(f"`{name}` must be a positive integer. Received: {name}={value!r}")
    return int(value)


def positive_ints(name: str, values: Any, *, allow_empty: bool = True) -> tuple[int, ...]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise ValueError(
            f"`{name}` must be a sequence of positive integers, such as (64, 32). "
            f"Received: {name}={values!r}"
        )
    checked = tuple(positive_int(f"{name}[{i}]", value) for i, value in enumerate(values))
    if not checked and not allow_empty:
        raise ValueError(f"`{name}` must not be empty. Received: {name}={values!r}")
    return checked


def one_of(name: str, value: Any, options: Sequence[str]) -> str:
    if value not in options:
        raise ValueError(f"`{name}` must be one of {tuple(options)}. Received: {name}={value!r}")
    return str(value)


def feature_count(name: str, shape: Shape, rank: int | None = None) -> int:
    """Returns the size of the last axis, which must be known."""
    if rank is not None and len(shape) != rank:
        raise ValueError(f"`{name}` must have {rank} axes. Received: {name}.shape={tuple(shape)}")
    if len(shape) == 0 or shape[-1] is None:
        raise ValueError(
            f"The last axis of `{name}` must have a known size. "
            f"Received: {name}.shape={tuple(shape)}"
        )
    return shape[-1]


def input_list(shapes: Any, *names: str) -> Sequence[Shape]:
    """Returns `shapes`, which must hold one shape for each name."""
    is_list = isinstance(shapes, list | tuple) and all(isinstance(s, list | tuple) for s in shapes)
    if not is_list or len(shapes) != len(names):
        raise ValueError(
            f"The input must be a list of tensors, [{', '.join(names)}]. Received shapes: {shapes}"
        )
    return shapes


def puzzle_features(shapes: Any) -> int:
    """Returns the width of the embeddings of 8 context panels and their candidates."""
    context, candidates = input_list(shapes, "context", "candidates")
    features = feature_count("context", context, rank=3)
    if context[1] != 8 or feature_count("candidates", candidates, rank=3) != features:
        raise ValueError(
            "Expected `context` (batch, 8, features) and `candidates` (batch, n, features). "
            f"Received: context.shape={tuple(context)}, candidates.shape={tuple(candidates)}"
        )
    return features
