"""Checks the settings that a user gives, and words what is wrong with one."""

import inspect
import re
from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any, Literal, get_args, get_origin

from pydantic import ValidationError

from serving.common.errors import UserError


def keys_of(*kinds: type) -> tuple[str, ...]:
    """Returns the `--set` keys of these classes of settings."""
    return tuple(dict.fromkeys(setting.name for kind in kinds for setting in fields(kind)))


def meanings(kind: type) -> dict[str, str]:
    """Returns what the docstrings of `kind` and its parents say of each key, under "Attributes"."""
    text = "\n".join(inspect.cleandoc(parent.__doc__ or "") for parent in reversed(kind.__mro__))
    found = dict(re.findall(r"^ {4}(\w+): (.*(?:\n {8}.*)*)", text, re.MULTILINE))
    return {key: " ".join(found.get(key, "").split()) for key in keys_of(kind)}


def split_pairs(pairs: Iterable[str]) -> dict[str, str]:
    """Splits `KEY=VALUE` strings. Of two with one key, the later counts."""
    parts = (pair.partition("=") for pair in pairs)
    return {key.strip(): text.strip() for key, _, text in parts}


def checked(given: Mapping[str, Any], *kinds: type) -> dict[str, Any]:
    """Converts each value, typed or text, as the first of `kinds` that has its key does."""
    overrides = {}
    for key, value in given.items():
        kind = next((kind for kind in kinds if key in keys_of(kind)), None)
        if kind is None:
            known = ", ".join(keys_of(*reversed(kinds)))
            raise UserError(f"--set {key}={value}: unknown key; choose from {known}")
        try:
            overrides[key] = getattr(kind(**{key: value}), key)
        except ValidationError as error:
            wanted = accepted(kind, key) or f"another value ({error.errors()[0]['msg']})"
            raise UserError(f"--set {key}={value}: write {key}=VALUE, with {wanted}") from error
    return overrides


def accepted(kind: Any, key: str) -> str | None:
    """Says in words which values a key takes, if its field tells."""
    declared = kind.__pydantic_fields__[key]
    if get_origin(declared.annotation) is Literal:
        return f"one of {', '.join(map(str, get_args(declared.annotation)))}"
    return declared.description
