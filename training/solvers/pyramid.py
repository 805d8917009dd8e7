"""The model for RAVEN that is told no layout, and learns from the answers alone."""

from training.solvers.solver import Recipe, Solver

_SETTINGS = {"learning_rate": 4e-3, "schedule": "cosine", "lesson_steps": 1000}
_COMPACT = Recipe(batch_size=16, steps=5000, epochs=20, supervision="answers", settings=_SETTINGS)

SOLVERS = (
    Solver(
        "pyramid",
        {"compact": _COMPACT},
        families=("raven",),
        because="reads rules along rows alone",
        supervision=("answers",),
    ),
)
