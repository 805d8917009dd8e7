"""The folder that holds one run."""

import json
from pathlib import Path
from typing import Any

from serving import trained_on
from serving.common.errors import UserError
from serving.common.versions import require_known_version
from training.common.writing import write_json
from training.runs.checkpoint import Checkpoint, load_newest
from training.runs.config import RunConfig
from training.runs.migrations import migrate

FORMAT_VERSION = 1


class DivergedError(UserError):
    """A run's loss, gradient or weights became NaN or infinite."""


class RunFolder:
    """The paths of a run's files."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.config = path / "config.json"
        self.metrics = path / "metrics.jsonl"
        self.results = path / "results.json"
        self.checkpoints = path / "checkpoints"
        self.tensorboard = path / "tensorboard"
        self.report = path / "report.html"
        self.exports = path / "export"
        self.pretraining = path / "pretraining"
        self.trained_on = path / trained_on.FILE

    @property
    def resumable(self) -> bool:
        return any(self.checkpoints.glob("*.npz"))

    @property
    def newest_export(self) -> Path | None:
        versions = (path for path in self.exports.glob("*") if path.name.isdecimal())
        return max(versions, key=lambda path: int(path.name), default=None)

    def newest_checkpoint(self) -> Checkpoint:
        if newest := load_newest(self.checkpoints):
            return newest
        raise UserError(f"{self.path}: has no checkpoint yet; train for longer first")

    def read_config(self) -> dict[str, Any]:
        """Returns the stored config in today's form, if this release can read its format."""
        if not self.config.is_file():
            raise UserError(f"{self.path}: is no run folder, as it has no {self.config.name}")
        try:
            stored = json.loads(self.config.read_bytes())
            version = int(stored["format_version"])
        except (ValueError, KeyError, TypeError) as error:
            raise UserError(f"{self.config}: damaged, or not a run's ({error!r})") from error
        require_known_version(self.path, version, FORMAT_VERSION)
        return migrate(stored)

    def check(self, config: RunConfig) -> None:
        """Refuses a folder that holds anything but this run. Writes nothing."""
        written_first = {self.pretraining, self.trained_on}
        if self.config.exists():
            conflicts = config.conflicts(self.read_config())
            if not self.resumable and self.newest_export:
                raise UserError(
                    f"{self.path}: holds a trained model but no checkpoint to resume from; "
                    "choose another --out"
                )
            # A run that never saved a checkpoint has nothing to lose.
            if self.resumable and conflicts:
                raise UserError(
                    f"{self.path}: holds a run with other settings ({'; '.join(conflicts)}); "
                    "use the same ones or another --out"
                )
        elif self.path.is_file() or set(self.path.glob("[!.]*")) - written_first:
            raise UserError(f"{self.path}: exists and is no run folder; choose another --out")

    def results_at(self, step: int | None) -> dict[str, Any] | None:
        """Returns the stored results, if they are whole and of `step`, or of any without one."""
        try:
            results = json.loads(self.results.read_bytes())
            return results if step in (results["steps"], None) else None
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None

    def write_config(self, config: RunConfig) -> None:
        write_json(self.config, {"format_version": FORMAT_VERSION, **config.to_dict()})
