"""What settings are declared with. pydantic converts and checks every value.

A field's `description` says what it accepts, in words that complete "write KEY=VALUE, with ...".
"""

import re
from collections.abc import Collection
from typing import Any

from pydantic import ConfigDict, Field

#: For `pydantic.dataclasses.dataclass`: a misspelt key, an infinity or a NaN is an error.
CHECKED = ConfigDict(extra="forbid", allow_inf_nan=False)


def number(default: float | None, least: float = 0, most: float | None = None) -> Any:
    return _bounded("number", default, least, most)


def whole(default: int | None, least: int = 0, most: int | None = None) -> Any:
    return _bounded("whole number", default, least, most)


def _bounded(kind: str, default: float | None, least: float, most: float | None) -> Any:
    upper = "up" if most is None else f"to {most}"
    return Field(default, ge=least, le=most, description=f"a {kind} from {least} {upper}")


def some_of(names: Collection[str]) -> Any:
    return Field("all", description=f"all, or commas between any of {', '.join(names)}")


def plain_name(name: str) -> str:
    """Removes the differences between ways to type a rule's or an attribute's name."""
    return re.sub(r"[\s_.-]+", " ", name.lower().replace("colour", "color")).strip()


def spelled(text: str, names: Collection[str]) -> str:
    """Spells a list of `names` in one way, so that a run resumes however it is typed."""
    given = set(map(plain_name, text.split(","))) - {""}
    known = {plain_name(name): name for name in names}
    if given == {"all"}:
        return "all"
    if unknown := given - set(known):
        raise ValueError(f"{min(unknown)!r} is none of {', '.join(names)}")
    return ",".join(name for plain, name in known.items() if plain in given)
