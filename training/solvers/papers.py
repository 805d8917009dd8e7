"""The two papers' models, and the baselines that they are compared with."""

from typing import Any

from training.solvers.solver import Recipe, Solver, compact

#: The comparators paper's Appendix F.
APPENDIX_F = {"learning_rate": 1e-3, "beta_2": 0.999, "schedule": "constant"}
#: The paper does not say how long its β-VAE trains.
FULLY_PRETRAINED: dict[str, Any] = {"pretrain_steps": 300_000}

#: The keys of a model whose encoder can start from a β-VAE's.
_PRETRAINABLE = ("latents", "pretrain_steps")
_COMPACT = compact(4000)


def _published(batch_size: int, epochs: int, supervision: str = "rules", **own: Any) -> Recipe:
    shared = {
        **APPENDIX_F,
        "clip_norm": 0.0,
        "rule_weight": 10.0,
        "precision": "float32",
        "teacher": "paper",
        "teacher_reward": "accuracy",
        "lesson_steps": 125,
        "validation_size": 20_000,
        "test_size": 200_000,
    }
    return Recipe(batch_size, None, epochs, supervision, {**shared, **own})


def _baseline(
    name: str, batch_size: int, learning_rate: float, eight_candidates: bool = True, **facts: Any
) -> Solver:
    """The FRAR paper quotes its plain baselines without the type loss."""
    paper = _published(batch_size, 50, "answers", optimizer="adam", learning_rate=learning_rate)
    recipes = {"compact": _COMPACT, "paper": paper}
    return Solver(name, recipes, eight_candidates=eight_candidates, **facts)


def _pretrainable(name: str, small: Recipe, paper: Recipe, *shared: str) -> Solver:
    """Its encoder can start from a β-VAE's, and is `comparator`'s in the sizes `shared`."""
    recipes = {"compact": small, "paper": paper}
    return Solver(name, recipes, reads=_PRETRAINABLE, comparators_encoder=shared)


_LEN = {
    # Its candidates differ by a small part of a large shared sum, which bfloat16 rounds away.
    "compact": compact(4000, precision="float32"),
    "paper": _published(
        32,
        30,
        optimizer="sgd",
        learning_rate=0.01,
        momentum=0.8,
        beta_2=0.99,
        weight_decay=5e-4,
        schedule="staircase",
    ),
}
_WREN: dict[str, Any] = {"optimizer": "adam", "learning_rate": 1e-4}
_MLRN: dict[str, Any] = {
    "optimizer": "lamb",
    "learning_rate": 2e-3,
    "warmup_epochs": 8,
    "clip_norm": 10.0,
}

SOLVERS = (
    Solver(
        "comparator",
        {"compact": compact(6000), "paper": _published(512, 50)},
        reads=(*_PRETRAINABLE, "projections", "combiner"),
    ),
    Solver("len", _LEN),
    _pretrainable("wren", _COMPACT, _published(32, 50, **_WREN), "compact"),
    _pretrainable(
        "vae-wren",
        compact(4000, pretrain_steps=2000, beta=4.0),
        _published(32, 50, **_WREN, beta=4.0, **FULLY_PRETRAINED),
        "compact",
    ),
    _pretrainable("mlrn", _COMPACT, _published(512, 240, "answers", **_MLRN)),
    _pretrainable("mlrn-p", _COMPACT, _published(512, 50), "compact", "paper"),
    Solver(
        "mxgnet",
        {
            "compact": compact(4000, learning_rate=8e-3),
            "paper": _published(128, 50, learning_rate=1e-4, weight_decay=1e-8),
        },
        eight_candidates=True,
    ),
    Solver("t-len", _LEN),
    _baseline("cnn-mlp", 16, 3e-4),
    _baseline("lstm", 16, 1e-4),
    _baseline("resnet18", 32, 1e-4),
    _baseline("resnet50", 32, 3e-4),
    _baseline("wild-resnet", 16, 3e-4, eight_candidates=False),
    _baseline("resnet-drt", 32, 1e-4, families=("raven",)),
    _baseline("context-blind", 32, 3e-4),
)
