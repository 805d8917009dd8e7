"""A run resumes from its stored config, with the flags that were typed laid over it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from serving.common.errors import UserError
from training.commands.request import Request
from training.common import plugins
from training.runs.run_folder import RunFolder

_FLAGS = ("model", "size", "supervision", "curriculum", "init", "batch_size", "seed")
_LENGTHS = ("steps", "epochs", "minutes")


def resumed(request: Request, task: str, out: Path | None, of_data: Sequence[str] = ()) -> Request:
    """Fills in the flags that were left out from the run in `out`, if there is one.

    `of_data` names more flags, which the description of the run's data holds.
    """
    if out is None or not (folder := RunFolder(out)).resumable:
        return request
    stored = folder.read_config()
    if stored["task"] != task:
        return request  # `RunFolder.check` refuses it
    flags = {key: stored[key] for key in _FLAGS} | {x: stored["data"].get(x) for x in of_data}
    for key in ("model", "curriculum"):
        if plugins.is_plugin(flags[key]):  # A stored name is not reason enough to import a module.
            del flags[key]
    # A trial run that has finished goes on to the full length, once that is no longer limited.
    trial = folder.results.exists() and re.search(f" --({'|'.join(_LENGTHS)})", stored["command"])
    if not trial and not any(map(request.gives, _LENGTHS)):
        flags |= {"steps": stored["steps"], "minutes": stored["minutes"]}
    left_out = {key: value for key, value in flags.items() if not request.gives(key)}
    return replace(request, **left_out, stored=stored)


def run_started_from(init: str, root: Path) -> dict[str, Any]:
    """Returns the config of any run in `root` that began with `--init init`, or else nothing."""
    for file in sorted(root.glob("*/config.json")):
        with suppress(UserError):
            if (stored := RunFolder(file.parent).read_config()).get("init") == init:
                return stored
    return {}


def check_same_files(now: dict[str, Any], request: Request, folder: RunFolder) -> None:
    """Refuses to resume on other puzzles, and says what has changed."""
    then = request.stored.get("data", {})
    if "puzzles" not in then or now["fingerprint"] == then["fingerprint"]:
        return
    if "puzzles" not in now:
        raise UserError(f"{folder.path}: was begun on {then['name']}; give that as --data again")
    change = "an answer, a category, a panel or a puzzle's split has changed"
    if now["puzzles"] != then["puzzles"]:
        counts = (", ".join(f"{n} {x}" for x, n in data["puzzles"].items()) for data in (then, now))
        change = "it had {} puzzles, and now has {}".format(*counts)
    raise UserError(
        f"{folder.path}: was begun on other puzzles than {request.data} now holds ({change}); "
        f"choose another --out, and add --init {folder.path} to start from its model"
    )
