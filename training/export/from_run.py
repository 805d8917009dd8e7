"""Exports a run's newest checkpoint, with a card that says how it was made."""

import hashlib
import json
import shutil
from pathlib import Path
from typing import Any

from keras_relational.models.general import judge_of
from keras_relational.models.slots import verdict_of
from serving import model_folder
from serving.common.cli import note
from serving.common.errors import UserError
from serving.formats.puzzle import CONTEXT_PANELS
from training.common import plugins
from training.common.precision import rebuilding
from training.export.folder import IncompleteExportError, clear_staging, export_model, next_version
from training.runs.run_folder import RunFolder
from training.runs.weights import restore_model

_FROM_CONFIG = ("task", "model", "size", "data", "supervision", "curriculum", "seed", "command")


def export_run(folder: RunFolder) -> Path:
    """Returns the version in `export/` that holds the newest checkpoint, and adds one if none does.

    The card holds the run's results only if they are this checkpoint's. A missing format gets a
    warning. Call it only while holding the run's lock.
    """
    config, newest = folder.read_config(), folder.newest_checkpoint()
    clear_staging(folder.exports)
    if plugins.is_plugin(config["model"]):
        plugins.load(config["model"])
    with rebuilding(str(folder.path)):
        model = restore_model(newest)
    results = folder.results_at(newest.step)
    if results and (verdict := verdict_of(model)):
        verdict.temperature.assign(verdict.temperature * results["temperature"])
    if results and (judge := judge_of(model)):
        judge.temperature *= results.get("temperature", 1)
    details = {
        **{key: config[key] for key in _FROM_CONFIG},
        **_trained_on(config["data"]),
        "steps": newest.step,
        "results": results,
        "weights_sha256": hashlib.sha256(b"".join(x.tobytes() for x in newest.kept)).hexdigest(),
    }
    last = folder.newest_export
    earlier = _card_if_the_same(last, details) if last else None
    if last and earlier and "failed" not in earlier:
        return last
    new, extras = next_version(folder.exports), filter(Path.exists, [folder.trained_on])
    try:
        return export_model(model, new, details=details, extra_files=extras)
    except IncompleteExportError as error:
        if last and earlier and earlier["failed"].keys() == error.failed.keys():
            shutil.rmtree(new)  # a second try that got no further
            new = last
        note(f"warning: {IncompleteExportError(new, error.failed)}")
        return new


def _card_if_the_same(export: Path, details: dict[str, Any]) -> dict[str, Any] | None:
    """Returns an export's card if its files are whole and were made from the same checkpoint."""
    try:
        card = model_folder.read_card(export)
        model_folder.verify(export, card, card["files"])
    except (UserError, OSError):
        return None
    stored = {"weights_sha256": details["weights_sha256"], **card}  # older cards have no such hash
    # They are compared as text, in which a NaN equals itself.
    keys = ("steps", "results", "weights_sha256")
    return card if all(json.dumps(stored.get(x)) == json.dumps(details[x]) for x in keys) else None


def _trained_on(data: dict[str, Any]) -> dict[str, Any]:
    """A solver is served only the matrices that it has seen. Other models ignore this."""
    if "context_panels" in data:
        earlier = data.get("inherited", {}).get("context_panels", ())
        return {"context_panels": sorted({*data["context_panels"], *earlier}), "any_size": True}
    return {"context_panels": [CONTEXT_PANELS]}
