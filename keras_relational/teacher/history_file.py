"""The JSON file in which a `TeacherCallback` keeps its records."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

#: Records have `drawn` from version 4 on. Versions 2 and 3 named a teacher, which is not read.
FORMAT_VERSION = 4

Record = dict[str, Any]


def write(path: Path, history: Sequence[Record]) -> None:
    """Writes the whole file or none of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    partial.write_text(json.dumps({"format_version": FORMAT_VERSION, "history": history}, indent=2))
    partial.replace(path)


def read(path: Path, groups: Sequence[str]) -> list[Record]:
    try:
        stored = json.loads(path.read_bytes())
        is_newer = int(stored["format_version"]) > FORMAT_VERSION
        names = None if is_newer else list(stored["history"][0]["mixture"])
    except (ValueError, LookupError, TypeError) as error:
        raise ValueError(f"{path}: is damaged, or no teacher's; give another `path`") from error
    if is_newer:
        raise ValueError(f"{path}: was made by a newer release; upgrade keras-relational")
    if names != list(groups):
        raise ValueError(f"{path}: is for other groups than the sampler's; give another `path`")
    return stored["history"]
