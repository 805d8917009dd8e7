"""Checks of settings and input shapes, with messages that say what was received."""

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

import keras

Shape = Sequence[int | None]


def invalid(rule: str, **received: Any) -> ValueError:
    """Makes the error that states a rule, and the settings that break it."""
    listed = ", ".join(f"{name}={value!r}" for name, value in received.items())
    return ValueError(f"{rule} Received: {listed}")


def bad_shape(rule: str, **shapes: Shape) -> ValueError:
    """Likewise, for the inputs of these names."""
    return invalid(rule, **{f"{name}.shape": tuple(shape) for name, shape in shapes.items()})


def positive_int(name: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or value < 1:
        raise invalid(f"`{name}` must be a positive integer.", **{name: value})
    return int(value)


def positive_ints(name: str, values: Any, *, allow_empty: bool = True) -> tuple[int, ...]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        rule = f"`{name}` must be a sequence of positive integers, such as (64, 32)."
        raise invalid(rule, **{name: values})
    checked = tuple(positive_int(f"{name}[{i}]", value) for i, value in enumerate(values))
    if not checked and not allow_empty:
        raise invalid(f"`{name}` must not be empty.", **{name: values})
    return checked


def one_of(name: str, value: Any, options: Sequence[str]) -> str:
    if value not in options:
        raise invalid(f"`{name}` must be one of {tuple(options)}.", **{name: value})
    return str(value)


def feature_count(name: str, shape: Shape, rank: int | None = None) -> int:
    """Returns the size of the last axis, which must be known."""
    if rank is not None and len(shape) != rank:
        raise bad_shape(f"`{name}` must have {rank} axes.", **{name: shape})
    if len(shape) == 0 or shape[-1] is None:
        raise bad_shape(f"The last axis of `{name}` must have a known size.", **{name: shape})
    return shape[-1]


def pictures(shape: Shape, *leading: str) -> keras.InputSpec:
    """Returns the spec that fixes the height and width, which follow the `leading` axes."""
    if len(shape) != len(leading) + 2 or None in shape[-2:]:
        axes = ", ".join([*leading, "height", "width"])
        raise bad_shape(f"`inputs` must be ({axes}) with a known height and width.", inputs=shape)
    return keras.InputSpec(ndim=len(shape), axes=dict(enumerate(shape[-2:], len(leading))))


def input_list(shapes: Any, *names: str) -> Sequence[Shape]:
    """Returns `shapes`, which must hold one shape for each name."""
    is_list = isinstance(shapes, list | tuple) and all(isinstance(s, list | tuple) for s in shapes)
    if not is_list or len(shapes) != len(names):
        raise ValueError(
            f"The input must be a list of tensors, [{', '.join(names)}]. Received shapes: {shapes}"
        )
    return shapes


def panel_shape(shapes: Any, *axes: str) -> tuple[Any, ...]:
    """Returns the sizes of the `axes` that 8 context panels and their candidates share."""
    context, candidates = input_list(shapes, "context", "candidates")
    feature_count("context", context, rank=2 + len(axes))
    panel, names = tuple(context[2:]), ", ".join(axes)
    if context[1] != 8 or None in panel or tuple(candidates[2:]) != panel:
        rule = f"Expected `context` (batch, 8, {names}) and `candidates` (batch, n, {names})."
        raise bad_shape(rule, context=context, candidates=candidates)
    return panel


def puzzle_features(shapes: Any) -> int:
    """Returns the width of the embeddings of 8 context panels and their candidates."""
    return panel_shape(shapes, "features")[0]
