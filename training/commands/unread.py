"""Finds the `--set` keys that nothing in a run on puzzles reads."""

from training import curricula
from training.commands.request import Request
from training.data.opening import GENERATED
from training.runs.config import RunConfig
from training.settings import Settings
from training.solvers.solver import Solver
from training.solvers.table import SOLVERS


def unread_keys(request: Request, config: RunConfig, solver: Solver) -> dict[str, str]:
    """Returns each key that would have no effect on this run, given or not, with the reason."""
    unread = config.settings.unread() | curricula.unread(config.curriculum, config.settings)
    for key in {key for other in SOLVERS.values() for key in other.reads} - set(solver.reads):
        unread[key] = f"the model is {solver.name}"
    if isinstance(config.settings, Settings) and not config.settings.disturbance:
        unread.setdefault("aligner_steps", "disturbance is 0")
    if isinstance(config.settings, Settings) and not config.settings.random_labels:
        unread["random_label_share"] = "random_labels names no category"
    supervision = f"the supervision is {config.supervision}"
    if config.supervision != "attributes":
        unread["attribute_weight"] = supervision
    # A model that explains learns the rules from the attribute labels, if it has them.
    if config.supervision == "answers" or (config.supervision == "attributes" and solver.explains):
        unread["rule_weight"] = supervision
    if config.supervision == "answers":
        unread["rule_labels"] = supervision
    if config.init:
        pretraining = ("pretrain_steps", "pretrain_seed", "beta")
        unread |= dict.fromkeys(pretraining, "the weights come from --init")
    if request.data != GENERATED:
        unread |= dict.fromkeys(("train_size", "drawing"), "the puzzles are not generated")
    return unread
