"""The settings of a run on puzzles: their defaults, and which of them it reads."""

from collections.abc import Mapping
from dataclasses import asdict
from importlib.util import find_spec
from typing import Any

from serving.common.cli import note
from serving.common.errors import UserError
from training.commands.model_choice import Choice
from training.commands.request import Request
from training.common.overrides import keys_of
from training.curricula.table import KINDS, Kind
from training.data.families.family import Family
from training.data.opening import GENERATED, generator_arguments
from training.settings import SHARED_TEACHER, Settings
from training.solvers.solver import Solver
from training.solvers.table import SOLVERS

#: With these a user asks for another model, so a warning that they do nothing would be too little.
SHAPING = ("latents", "pretrain_steps", "projections", "combiner", "bins", "projection_dim")
#: With these, for another curriculum.
_TEACHING = ("order", "loss_percentile", "teacher")
_SHORTEST_LESSON = 20


def generator_settings(family: Family, request: Request) -> dict[str, Any]:
    """Returns the generator's arguments: the keys that were given, or changed in a resumed run."""
    stored, defaults = request.stored.get("settings", {}), asdict(Settings())
    keys = keys_of(family.settings) if issubclass(Settings, family.settings) else ()
    changed = {key: stored[key] for key in keys if stored.get(key, defaults[key]) != defaults[key]}
    return generator_arguments(family, {**changed, **request.settings})


def run_settings(family: Family, request: Request, choice: Choice, train_size: int) -> Settings:
    """Lays the user's keys over the stored ones, or those of the model, `--init` and teacher."""
    defaults = dict(choice.recipe.settings)
    if request.init:
        defaults |= choice.solver.fine_tuning
    if request.data != GENERATED and (request.init or family.any_shape):
        # A few files are soon learned by heart, so validate after each pass through them.
        epoch = train_size // (request.batch_size or choice.recipe.batch_size)
        usual = defaults.get("lesson_steps", Settings().lesson_steps)
        defaults |= {"keep": "best", "lesson_steps": min(max(epoch, _SHORTEST_LESSON), usual)}
        if request.init and family.any_shape and "variety" in choice.solver.reads:
            defaults["variety"] = 0.75  # or a few dozen puzzles are learned by heart
    if request.settings.get("teacher", "paper") != "paper":
        defaults |= SHARED_TEACHER
    has_chosen = request.stored or "teacher" in request.settings or request.curriculum != "ddpg"
    if defaults.get("teacher") == "paper" and not has_chosen and not find_spec("tf_agents"):
        note("warning: the paper's teacher needs tf-agents, so this run has the default teacher")
        del defaults["teacher"]
    # A registered family's keys go to its generator alone, whose description records them.
    foreign = () if issubclass(Settings, family.settings) else keys_of(family.settings)
    given = {key: value for key, value in request.settings.items() if key not in foreign}
    return Settings(**{**request.stored.get("settings", defaults), **given})


def unread_keys(request: Request, settings: Settings, solver: Solver) -> dict[str, str]:
    """Returns the keys that the model, curriculum or data leave without effect, each with why."""
    unread = _for_others("model", SOLVERS, request, settings)
    unread |= _for_others("curriculum", KINDS, request, settings)
    if request.curriculum == "ddpg" and settings.teacher == "practised":
        reason = "the practised teacher does not learn during a run; --set teacher=paper does"
        unread |= {key: reason for key in KINDS["ddpg"].reads if key != "teacher"}
    labels = request.supervision
    unused = {
        "attribute_weight": labels != "attributes",
        # A slot model learns the rules from the attribute labels, if it has them.
        "rule_weight": labels == "answers" or (labels == "attributes" and solver.slots),
        "rule_labels": labels == "answers",
    }
    unread |= {key: f"the supervision is {labels}" for key in unused if unused[key]}
    if request.init:
        pretraining = ("pretrain_steps", "pretrain_seed", "beta")
        unread |= dict.fromkeys(pretraining, "the weights come from --init")
    if request.data != GENERATED:
        unread |= dict.fromkeys(("train_size", "drawing"), "the puzzles are not generated")
    return unread


def _for_others(
    flag: str, table: Mapping[str, Solver | Kind], request: Request, settings: Settings
) -> dict[str, str]:
    """Finds the given keys that only other models, or curricula, read. Some of those it refuses."""
    name, unread = getattr(request, flag), {}
    for key in request.settings:
        readers = [other for other, entry in table.items() if key in entry.reads]
        if readers and name not in readers:
            is_changed = getattr(settings, key) != getattr(Settings(), key)
            if key in (*SHAPING, *_TEACHING) and is_changed and not request.stored:
                raise UserError(f"--set {key}: {name} has none; it is for {', '.join(readers)}")
            unread[key] = f"the {flag} is {name}"
    return unread
