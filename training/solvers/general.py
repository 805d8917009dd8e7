"""The model that knows nothing of where shapes stand, and so takes any kind of puzzle."""

from training.solvers.solver import Recipe, Solver

_RECIPE = Recipe(
    batch_size=32,
    steps=3000,
    epochs=20,
    least_steps=600,
    supervision="answers",
    settings={"lesson_steps": 100},
)

SOLVERS = (
    Solver(
        "general",
        {"compact": _RECIPE},
        supervision=("answers",),
        side=64,
        colour=True,
        any_matrix=True,
    ),
)
