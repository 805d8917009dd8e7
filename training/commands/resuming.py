"""A resumed run keeps what it was begun with, where a later release would choose otherwise."""

import glob
from dataclasses import replace
from pathlib import Path
from typing import Any

from serving.common.cli import note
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
        config = _with_former_defaults(config, folder.read_config(), request)
    return config, folder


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
    """The same pictures may now give other panels, so such a run keeps its old fingerprint."""
    for earlier in map(RunFolder, _places(folder, request)):
        if not earlier.resumable or _READER_KEY in (stored := earlier.read_config())["data"]:
            continue
        fingerprint = stored["data"].get("fingerprint")
        kept = replace(config, data={**config.data, "fingerprint": fingerprint})
        kept = _with_former_defaults(kept, stored, request)
        if stored["data"]["name"] == config.data["name"] and not kept.conflicts(stored):
            if fingerprint != config.data["fingerprint"]:
                note(
                    f"warning: {earlier.path} was begun by a release that cut pictures "
                    f"differently, so a change in {request.data} would go unnoticed; another "
                    "--out starts anew"
                )
            return kept, earlier
    return None


def _places(folder: RunFolder, request: Request) -> list[Path]:
    """A default folder's name ends in a hash of the fingerprint, so its namesakes count too."""
    if request.out or folder.resumable:
        return [folder.path]
    stem, _, _ = folder.path.name.rpartition("-")
    return sorted(folder.path.parent.glob(f"{glob.escape(stem)}-*"))
