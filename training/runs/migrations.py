"""Brings the `config.json` of an earlier release up to date, as it is opened.

A changed default needs nothing here, since a run keeps the values that it has stored. Nor does a
new `--set` key, as long as its default acts as runs did without it.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from serving.formats.pictures.picture_folder import is_picture

#: The `--set` keys that are gone. A checkpoint holds its own architecture, so it needs none.
DROPPED_SETTINGS: tuple[str, ...] = ("comparisons", "feature_dim")

#: Their runs go on with uniform sampling.
_DROPPED_CURRICULA = ("learning-progress", "follow-loss")
#: Each release has cut pictures into other panels. A run on files records which did.
_PICTURE_READER = 3


def migrate(stored: dict[str, Any]) -> dict[str, Any]:
    """Returns a stored config as this release would have written it."""
    settings = {k: v for k, v in stored.get("settings", {}).items() if k not in DROPPED_SETTINGS}
    if "teacher_reward" in settings:
        settings.setdefault("teacher", "paper")  # once the only one
    if stored.get("curriculum") in _DROPPED_CURRICULA:
        stored = {**stored, "curriculum": "uniform"}
    is_compact_general = stored.get("model") == "general" and stored.get("size") == "compact"
    if is_compact_general and "bins" not in settings:
        stored = {**stored, "data": {**stored["data"], "side": 64}}  # its design of that time
    return {**stored, "settings": settings}


def describe_files(
    data: dict[str, Any], then: Mapping[str, Any], files: Path, config_file: Path
) -> dict[str, Any]:
    """Returns the description of a run's files. `then` is the stored one, if the run resumes.

    A fingerprint that an earlier release took of pictures cannot be computed again. Such a run
    keeps it, as long as no file is newer than the run.
    """
    is_earlier = then.get("name") == data["name"] and then.get("picture_reader") != _PICTURE_READER
    if is_earlier and then["fingerprint"] != data["fingerprint"]:
        found, begun = [x for x in files.rglob("*") if x.is_file()], config_file.stat().st_mtime
        if any(map(is_picture, found)) and all(x.stat().st_mtime <= begun for x in found):
            return data | {x: then[x] for x in ("fingerprint", "picture_reader") if x in then}
    return data | {"picture_reader": _PICTURE_READER}
