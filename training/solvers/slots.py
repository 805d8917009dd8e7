"""The slot models, which know where a family's shapes stand."""

from dataclasses import replace

from training.solvers.solver import Solver, compact

_EXPLAINING = {"attribute_weight": 1.0, "rule_weight": 10.0, "outliers": 0.02}

_SLOTS = Solver(
    "slots",
    {"compact": compact(3200, **_EXPLAINING)},
    reads=("outliers", "disturbance", "aligner_steps"),
    families=("pgm", "raven"),
    because="knows where the shapes of PGM and RAVEN stand",
    slots=True,
    explains=True,
    task="training.tasks.slots:SlotTask",
    # Fine-tuning is gentle: files have no attribute labels to keep the attributes in place, and
    # their rule bits include rules that the pictures do not show.
    fine_tuning={"learning_rate": 5e-5, "rule_weight": 0.3},
)

SOLVERS = (
    _SLOTS,
    replace(
        _SLOTS,
        name="scale-free",
        recipes={"compact": compact(2000, **_EXPLAINING)},
        reads=("outliers",),
        families=("pgm",),
        because="reads PGM panels alone",
    ),
)
