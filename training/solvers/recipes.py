"""The batch size, length and settings of the models for sets and for sprites."""

from training.solvers.papers import APPENDIX_F, FULLY_PRETRAINED
from training.solvers.solver import Recipe

#: Each set model's rate is the power of ten that did best on the validation sets, with seed 0.
_SET_RATES = {
    "comparator": 0.1,
    "deep-sets-mean": 0.001,
    "deep-sets-max": 0.01,
    "set-transformer": 0.01,
    "relation-network": 0.01,
}
SET_MODELS = tuple(_SET_RATES)
SPRITE_MODELS = ("comparator", "mlp")


def set_recipe(model: str, size: str) -> Recipe:
    """A user's own model gets the rate that suits most of ours."""
    rate = _SET_RATES.get(model, 0.01)
    settings = APPENDIX_F if size == "paper" else {"learning_rate": rate}
    return Recipe(batch_size=64, steps=None, epochs=20, settings=settings)


def sprite_recipe(size: str, encoder: str | None) -> Recipe:
    if size == "paper":
        own = {"encoder": "cnn", "hidden": 4, "clip_norm": 0.0}
        return Recipe(64, None, 20, settings={**APPENDIX_F, **FULLY_PRETRAINED, **own})
    cnn = {"learning_rate": 2e-3, "pretrain_steps": 6000, "precision": "auto"}
    return Recipe(64, steps=1000, epochs=20, settings=cnn if encoder == "cnn" else {})
