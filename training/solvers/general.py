"""The model that knows nothing of where shapes stand, and so takes any kind of puzzle."""

from dataclasses import replace

from training.solvers.solver import Recipe, Solver

_COMPACT = Recipe(
    batch_size=32,
    steps=3000,
    epochs=20,
    least_steps=600,
    supervision="answers",
    settings={"lesson_steps": 100},
)
_LARGE = Recipe(
    batch_size=256,
    steps=40_000,
    epochs=40,
    least_steps=600,
    supervision="answers",
    side=80,
    settings={
        "learning_rate": 2e-3,
        "weight_decay": 1e-5,
        "rule_weight": 2.0,
        "attribute_weight": 3.0,
        "variety": 0.9,
        "lesson_steps": 1000,
    },
)
_MEDIUM = replace(
    _LARGE,
    batch_size=32,
    steps=6000,
    settings=_LARGE.settings | {"learning_rate": 3e-3, "variety": 0.25, "lesson_steps": 250},
)

SOLVERS = (
    Solver(
        "general",
        {"compact": _COMPACT, "medium": _MEDIUM, "large": _LARGE},
        reads=("variety", "comparisons", "feature_dim"),
        task="training.tasks.general:GeneralTask",
        side=64,
        colour=True,
        any_matrix=True,
    ),
)
