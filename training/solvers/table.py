"""The one table of trainable models: our own, and then those of the papers."""

from dataclasses import replace

from training.common import plugins
from training.solvers import papers
from training.solvers.solver import Recipe, Solver, compact


def _general_recipe(batch_size: int, steps: int, epochs: int, lesson_steps: int) -> Recipe:
    settings = {
        "optimizer": "muon",
        "learning_rate": 4e-3,
        "clip_norm": 2.0,
        "disturbance": 0.3,
        "lesson_steps": lesson_steps,
    }
    return Recipe(batch_size, steps, epochs, "rules", settings, least_steps=600)


_GENERAL = Solver(
    "general",
    {
        "compact": _general_recipe(batch_size=16, steps=4000, epochs=20, lesson_steps=200),
        "medium": _general_recipe(batch_size=16, steps=15_000, epochs=40, lesson_steps=500),
        "large": _general_recipe(batch_size=256, steps=40_000, epochs=40, lesson_steps=1000),
    },
    reads=("variety", "disturbance", "bins", "projection_dim", "rule_labels"),
    task="training.tasks.general:GeneralTask",
    fine_tuning={"learning_rate": 5e-4},
    side=80,
    any_matrix=True,
)

_EXPLAINING = {"attribute_weight": 1.0, "rule_weight": 10.0, "outliers": 0.02}

_SLOTS = Solver(
    "slots",
    {"compact": compact(3200, **_EXPLAINING)},
    reads=("outliers", "disturbance", "aligner_steps"),
    families=("pgm", "raven"),
    slots=True,
    task="training.tasks.slots:SlotTask",
    # Fine-tuning is gentle: files have no attribute labels to keep the attributes in place, and
    # their rule bits include rules that the pictures do not show.
    fine_tuning={"learning_rate": 5e-5, "rule_weight": 0.3},
)
_SCALE_FREE = replace(
    _SLOTS,
    name="scale-free",
    recipes={"compact": compact(2000, **_EXPLAINING)},
    reads=("outliers",),
    families=("pgm",),
)

SOLVERS = {solver.name: solver for solver in (_SLOTS, _SCALE_FREE, _GENERAL, *papers.SOLVERS)}
SIZES = tuple(dict.fromkeys(size for solver in SOLVERS.values() for size in solver.recipes))
#: No new run builds these. Their stored runs resume, since a checkpoint holds its architecture.
RETIRED = ("latent", "pyramid")


def named(name: str) -> Solver:
    """A user's own `MODULE:FUNCTION` trains as LEN does, by default from the answers alone."""
    if plugins.is_plugin(name) or name in RETIRED:
        recipes = SOLVERS["len"].recipes
        return Solver(name, {x: replace(recipes[x], supervision="answers") for x in recipes})
    return SOLVERS[name]
