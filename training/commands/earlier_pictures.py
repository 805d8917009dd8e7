"""Resumes runs on folders of pictures that were begun before panels were cleaned as they are now.

The same pictures may now give slightly different panels, and so another fingerprint. A run's data
says which reader made it, and a run whose data does not say goes on under its old fingerprint.
"""

import glob
from dataclasses import replace
from pathlib import Path

from serving.common.cli import note
from training.commands.request import Request
from training.runs.config import RunConfig
from training.runs.run_folder import RunFolder

_KEY, _READER = "picture_reader", 2


def settle(config: RunConfig, folder: RunFolder, request: Request) -> tuple[RunConfig, RunFolder]:
    """Returns the config and the folder of the earlier run if there is one, or else marks these."""
    # A folder with this file was the only way to train on pictures.
    if not Path(request.data, "answers.tsv").is_file():
        return config, folder
    for path in _places(folder, request):
        earlier = RunFolder(path)
        if not earlier.resumable or _KEY in (stored := earlier.read_config())["data"]:
            continue
        fingerprint = stored["data"].get("fingerprint")
        adopted = replace(config, data={**config.data, "fingerprint": fingerprint})
        if stored["data"]["name"] == config.data["name"] and not adopted.conflicts(stored):
            if fingerprint != config.data["fingerprint"]:
                note(
                    f"warning: {path} was begun by a release that cut pictures differently, so a "
                    f"change in {request.data} would go unnoticed; another --out starts anew"
                )
            return adopted, earlier
    return replace(config, data={**config.data, _KEY: _READER}), folder


def _places(folder: RunFolder, request: Request) -> list[Path]:
    """A default folder's name ends in a hash of the fingerprint, so its namesakes count too."""
    if request.out or folder.resumable:
        return [folder.path]
    stem, _, _ = folder.path.name.rpartition("-")
    return sorted(folder.path.parent.glob(f"{glob.escape(stem)}-*"))
