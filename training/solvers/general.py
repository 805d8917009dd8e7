"""The model that knows nothing of where shapes stand, and so takes any kind of puzzle."""

from training.solvers.solver import Recipe, Solver


def _recipe(batch_size: int, steps: int, epochs: int, lesson_steps: int) -> Recipe:
    settings = {
        "optimizer": "muon",
        "learning_rate": 4e-3,
        "clip_norm": 2.0,
        "disturbance": 0.3,
        "lesson_steps": lesson_steps,
    }
    return Recipe(batch_size, steps, epochs, "rules", settings, least_steps=600)


SOLVERS = (
    Solver(
        "general",
        {
            "compact": _recipe(batch_size=16, steps=4000, epochs=20, lesson_steps=200),
            "medium": _recipe(batch_size=16, steps=15_000, epochs=40, lesson_steps=500),
            "large": _recipe(batch_size=256, steps=40_000, epochs=40, lesson_steps=1000),
        },
        reads=("variety", "disturbance", "bins", "projection_dim", "rule_labels"),
        task="training.tasks.general:GeneralTask",
        fine_tuning={"learning_rate": 5e-4},
        side=80,
        colour=True,
        any_matrix=True,
    ),
)
