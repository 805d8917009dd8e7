"""The batch size, length and settings that each model and size bring."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Recipe:
    """The defaults that a model and size bring. A run ends at `steps` or `epochs`, if sooner."""

    batch_size: int
    steps: int | None
    epochs: int
    supervision: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)


_SLOTS = {"attribute_weight": 1.0, "rule_weight": 10.0, "outliers": 0.02}
#: Fine-tuning is gentle: files have no attribute labels to keep the attributes in place, and their
#: rule bits include rules that the pictures do not show.
FINE_TUNING = {"learning_rate": 5e-5, "rule_weight": 0.3}
#: Where candidates differ by a small part of a large shared sum, which bfloat16 rounds away.
_EXACT = {"precision": "float32"}
_PRETRAINED = {"pretrain_steps": 2000}
#: The comparators paper's Appendix F. It does not say how long the β-VAE trains.
_APPENDIX_F = {"learning_rate": 1e-3, "beta_2": 0.999, "schedule": "constant"}
FULLY_PRETRAINED: dict[str, Any] = {"pretrain_steps": 300_000}


def _published(batch_size: int, epochs: int, supervision: str = "rules", **own: Any) -> Recipe:
    shared = {
        **_APPENDIX_F,
        "clip_norm": 0.0,
        "rule_weight": 10.0,
        "precision": "float32",
        "teacher_reward": "accuracy",
        "lesson_steps": 125,
        "validation_size": 20_000,
        "test_size": 200_000,
    }
    return Recipe(batch_size, None, epochs, supervision, {**shared, **own})


def _compact(steps: int, **settings: Any) -> Recipe:
    return Recipe(batch_size=16, steps=steps, epochs=20, settings=settings)


def _baseline(batch_size: int, learning_rate: float) -> Recipe:
    """The FRAR paper quotes its plain baselines without the type loss."""
    return _published(batch_size, 50, "answers", optimizer="adam", learning_rate=learning_rate)


_LEN = _published(
    32,
    30,
    optimizer="sgd",
    learning_rate=0.01,
    momentum=0.8,
    beta_2=0.99,
    weight_decay=5e-4,
    schedule="staircase",
)

#: For puzzles, by model and size.
RECIPES = {
    ("slots", "compact"): _compact(4000, **_SLOTS),
    ("scale-free", "compact"): _compact(2000, **_SLOTS),
    ("latent", "compact"): _compact(6000, learning_rate=3e-3, rule_weight=10.0),
    ("comparator", "compact"): _compact(6000),
    ("len", "compact"): _compact(4000, **_EXACT),
    ("wren", "compact"): _compact(4000),
    ("vae-wren", "compact"): _compact(4000, **_PRETRAINED, beta=4.0),
    ("mlrn", "compact"): _compact(4000),
    ("mlrn-p", "compact"): _compact(4000),
    ("mxgnet", "compact"): _compact(4000, learning_rate=8e-3),
    ("t-len", "compact"): _compact(4000, **_EXACT),
    ("cnn-mlp", "compact"): _compact(4000),
    ("lstm", "compact"): _compact(4000),
    ("resnet18", "compact"): _compact(4000),
    ("resnet50", "compact"): _compact(4000),
    ("wild-resnet", "compact"): _compact(4000),
    ("resnet-drt", "compact"): _compact(4000),
    ("context-blind", "compact"): _compact(4000),
    ("comparator", "paper"): _published(512, 50),
    ("len", "paper"): _LEN,
    ("wren", "paper"): _published(32, 50, optimizer="adam", learning_rate=1e-4),
    ("vae-wren", "paper"): _published(
        32, 50, optimizer="adam", learning_rate=1e-4, beta=4.0, **FULLY_PRETRAINED
    ),
    ("mlrn", "paper"): _published(
        512, 240, "answers", optimizer="lamb", learning_rate=2e-3, warmup_epochs=8, clip_norm=10.0
    ),
    ("mlrn-p", "paper"): _published(512, 50),
    ("mxgnet", "paper"): _published(128, 50, learning_rate=1e-4, weight_decay=1e-8),
    ("t-len", "paper"): _LEN,
    ("cnn-mlp", "paper"): _baseline(16, 3e-4),
    ("lstm", "paper"): _baseline(16, 1e-4),
    ("resnet18", "paper"): _baseline(32, 1e-4),
    ("resnet50", "paper"): _baseline(32, 3e-4),
    ("wild-resnet", "paper"): _baseline(16, 3e-4),
    ("resnet-drt", "paper"): _baseline(32, 1e-4),
    ("context-blind", "paper"): _baseline(32, 3e-4),
}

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
    settings = _APPENDIX_F if size == "paper" else {"learning_rate": _SET_RATES[model]}
    return Recipe(batch_size=64, steps=None, epochs=20, settings=settings)


def sprite_recipe(size: str, encoder: str | None) -> Recipe:
    if size == "paper":
        own = {"encoder": "cnn", "hidden": 4, "clip_norm": 0.0}
        return Recipe(64, None, 20, settings={**_APPENDIX_F, **FULLY_PRETRAINED, **own})
    cnn = {"learning_rate": 2e-3, "pretrain_steps": 6000, "precision": "auto"}
    return Recipe(64, steps=1000, epochs=20, settings=cnn if encoder == "cnn" else {})
