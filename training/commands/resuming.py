"""A resumed run keeps what it was begun with, where a later release would choose otherwise."""

import glob
from dataclasses import replace
from pathlib import Path
from typing import Any

from serving.common.errors import UserError
from training.commands.request import Request
from training.runs.config import RunConfig
from training.runs.run_folder import RunFolder
from training.settings.former import former_defaults

#: A run's data says which reader cut its pictures into panels. The first reader did not say.
_READER_KEY, _READER = "picture_reader", 2


def as_begun(config: RunConfig, folder: RunFolder, request: Request) -> tuple[RunConfig, RunFolder]:
    """Returns the config and the folder with which `request` goes on, or those of a new run."""
    # A folder with this file was the first reader's only way to train on pictures.
    if Path(request.data, "answers.tsv").is_file():
        if earlier := _begun_by_first_reader(config, folder, request):
            return earlier
        config = replace(config, data={**config.data, _READER_KEY: _READER})
    if folder.resumable:
        stored = folder.read_config()
        _check_same_files(config.data, stored["data"], folder, request)
        config = _with_former_defaults(config, stored, request)
    return config, folder


def _check_same_files(
    now: dict[str, Any], then: dict[str, Any], folder: RunFolder, request: Request
) -> None:
    if "puzzles" not in now or "puzzles" not in then or now["fingerprint"] == then["fingerprint"]:
        return
    change = "an answer, a category, a panel or a puzzle's split has changed"
    if now["puzzles"] != then["puzzles"]:
        counts = (", ".join(f"{n} {x}" for x, n in data["puzzles"].items()) for data in (then, now))
        change = "it had {} puzzles, and now has {}".format(*counts)
    raise UserError(
        f"{folder.path}: was begun on other puzzles than {request.data} now holds ({change}); "
        f"choose another --out, and add --init {folder.path} to start from its model"
    )


def _with_former_defaults(config: RunConfig, stored: dict[str, Any], request: Request) -> RunConfig:
    """Keeps each former default that the run has stored, unless the user gives a value."""
    length_given = request.steps or request.epochs or request.minutes
    begun_with = config.stored_settings(stored)
    for key, value, _ in former_defaults(config.model):
        if key == "steps":
            if not length_given and stored.get("steps") == value:
                config = replace(config, steps=value)
        elif key not in request.settings and begun_with[key] == value:
            config = replace(config, settings=replace(config.settings, **{key: value}))
    return config


def _begun_by_first_reader(
    config: RunConfig, folder: RunFolder, request: Request
) -> tuple[RunConfig, RunFolder] | None:
    """The same pictures may now give other panels, so such a run keeps its old fingerprint.

    Only the files' times then tell whether its pictures and labels are still the same.
    """
    for earlier in map(RunFolder, _places(folder, request)):
        if not earlier.resumable or _READER_KEY in (stored := earlier.read_config())["data"]:
            continue
        fingerprint = stored["data"].get("fingerprint")
        kept = replace(config, data={**config.data, "fingerprint": fingerprint})
        kept = _with_former_defaults(kept, stored, request)
        if stored["data"]["name"] != config.data["name"] or kept.conflicts(stored):
            continue
        changed = max(x.stat().st_mtime for x in Path(request.data).rglob("*") if x.is_file())
        if fingerprint == config.data["fingerprint"] or changed <= earlier.config.stat().st_mtime:
            return kept, earlier
    return None


def _places(folder: RunFolder, request: Request) -> list[Path]:
    """A default folder's name ends in a hash of the fingerprint, so its namesakes count too."""
    if request.out or folder.resumable:
        return [folder.path]
    stem, _, _ = folder.path.name.rpartition("-")
    return sorted(folder.path.parent.glob(f"{glob.escape(stem)}-*"))
