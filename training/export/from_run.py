"""Exports a run's newest checkpoint, with a card that says how it was made."""

from keras_relational.models.slots import verdict_of
from serving.common.errors import UserError
from training.export.folder import export_model
from training.runs import checkpoint
from training.runs.run_folder import RunFolder
from training.runs.weights import restore_model

_FROM_CONFIG = ("task", "model", "size", "data", "supervision", "curriculum", "seed", "command")


def export_run(folder: RunFolder) -> None:
    """Writes `export/1`. The card holds the run's results only if they are this checkpoint's."""
    config = folder.read_config()
    newest = checkpoint.load_newest(folder.checkpoints)
    if newest is None:
        raise UserError(f"{folder.path}: has no checkpoint yet; train for longer first")
    model, results = restore_model(newest), folder.results_at(newest.step)
    if results and (verdict := verdict_of(model)):
        verdict.temperature.assign(verdict.temperature * results["temperature"])
    details = {
        **{key: config[key] for key in _FROM_CONFIG},
        "steps": newest.step,
        "results": results,
    }
    export_model(model, folder.export, details=details)
