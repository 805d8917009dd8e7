"""The tuning knobs behind `--set KEY=VALUE`."""

import math
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from serving.common.errors import UserError
from serving.formats.rules import PGM_RULES, RAVEN_RULES
from training.data.pgm.readings import READINGS
from training.data.pgm.scene import DIMENSIONS

#: The keys that are attributes of `PgmGenerator`.
GENERATOR_KEYS = (
    *("triples", "most_rules"),
    *("distraction", "distractors", "distractor_mean", "distractor_spread"),
    "readings",
)
#: The defaults that every teacher but the paper's brings.
SHARED_TEACHER = {"teacher_reward": "loss", "teacher_noise": 0.2, "teacher_floor": 0.1}


def _number(default: float | None, least: float = 0, most: float = math.inf) -> Any:
    return field(default=default, metadata={"least": least, "most": most})


def _choice(*choices: str) -> Any:
    return field(default=choices[0], metadata={"choices": choices})


def _names(choices: Collection[str], default: str = "all") -> Any:
    return field(default=default, metadata={"names": tuple(choices)})


@dataclass(frozen=True)
class LoopSettings:
    """What every task has. The defaults are the compact recipes. The manual describes each key."""

    optimizer: str = _choice("radam", "sgd", "adam", "lamb")
    learning_rate: float = _number(2.5e-3)
    momentum: float = _number(0.9, most=0.9999)
    beta_2: float = _number(0.99, least=0.7, most=0.99999)
    schedule: str = _choice("cooldown", "constant", "staircase", "cosine")
    warmup_epochs: float = _number(0.0)
    weight_decay: float = _number(0.0)
    clip_norm: float = _number(5.0)
    precision: str = _choice("auto", "float32", "bfloat16", "float16")
    lesson_steps: int = _number(200, least=1)
    validation_size: int = _number(580, least=1)
    test_size: int = _number(4000, least=1)


@dataclass(frozen=True)
class EncoderSettings(LoopSettings):
    """For tasks on pictures. A `latents` of 0 is the model's own width."""

    latents: int = _number(0, most=4096)
    pretrain_steps: int = _number(0)
    pretrain_seed: int | None = _number(None, most=2**31 - 1)
    beta: float = _number(1.0)


@dataclass(frozen=True)
class Settings(EncoderSettings):
    """For puzzles. A `projections` of 0 is the model's own number."""

    rule_weight: float = _number(1.0)
    attribute_weight: float = _number(100.0)
    projections: int = _number(0, most=4096)
    combiner: str = _choice("shared", "dense")
    triples: str = _names(PGM_RULES)
    most_rules: int = _number(4, least=1, most=4)
    distraction: float = _number(0.5, most=1)
    distractors: str = _names(DIMENSIONS)
    distractor_mean: float | None = _number(None)
    distractor_spread: float = _number(0.0)
    readings: str = _choice(*READINGS)
    train_size: int | None = _number(None, most=10**8)
    drawing: str = _choice("auto", "device", "host")
    wear: float = _number(0.0, most=1)
    outliers: float = _number(0.0, most=1)
    random_labels: str = _names(dict.fromkeys([*PGM_RULES, *RAVEN_RULES]), default="")
    order: str = ""
    loss_percentile: float = _number(75.0, most=100)
    teacher: str = "paper"
    teacher_reward: str = _choice("gain", "accuracy", "loss")
    teacher_history: int = _number(4, least=1, most=100)
    teacher_floor: float = _number(0.3, most=1)
    teacher_noise: float = _number(0.5)
    teacher_updates: int = _number(12)


@dataclass(frozen=True)
class SetSettings(LoopSettings):
    """For the maximum of a set. Unclipped, RAdam's first steps diverge on numbers up to 100."""

    schedule: str = _choice("cosine", "cooldown", "constant", "staircase")
    clip_norm: float = _number(1.0)
    precision: str = _choice("float32")
    lesson_steps: int = _number(625, least=1)
    train_size: int = _number(10_000, least=1, most=10**7)
    validation_size: int = _number(2000, least=1, most=10**6)
    test_size: int = _number(2000, least=1, most=10**6)


@dataclass(frozen=True)
class SpriteSettings(EncoderSettings):
    """For comparing sprites."""

    learning_rate: float = _number(0.02)
    precision: str = _choice("float32", "bfloat16", "float16", "auto")
    lesson_steps: int = _number(250, least=1)
    train_size: int = _number(60_000, least=1, most=10**7)
    validation_size: int = _number(1000, least=1, most=10**7)
    test_size: int = _number(20_000, least=1, most=10**7)
    truncation: float = _number(0.6, most=1)
    encoder: str = _choice("moments", "cnn")
    latents: int = _number(10, least=1, most=4096)
    pretrain_steps: int = _number(500)
    projection_dim: int = _number(1, least=1, most=4096)
    comparison: str = _choice("difference", "absolute", "concat")
    hidden: int = _number(16, least=1, most=4096)


def parse_overrides(
    pairs: Iterable[str], keys: Collection[str] | None = None, kind: type[LoopSettings] = Settings
) -> dict[str, Any]:
    """Checks `KEY=VALUE` strings, and converts each value to its setting's type."""
    known = {setting.name: setting for setting in fields(kind) if not keys or setting.name in keys}
    overrides: dict[str, Any] = {}
    for pair in pairs:
        key, _, text = (part.strip() for part in pair.partition("="))
        if key not in known:
            raise UserError(f"--set {pair}: unknown key; choose from {', '.join(known)}")
        limits = known[key].metadata
        try:
            if not limits:
                overrides[key] = text
            elif "choices" in limits:
                overrides[key] = _parse_choice(text, limits["choices"])
            elif "names" in limits:
                overrides[key] = _parse_names(text, limits["names"])
            else:
                whole = known[key].type in (int, int | None)
                overrides[key] = _parse_number(text, whole, **limits)
        except ValueError as error:
            raise UserError(f"--set {pair}: write {key}=VALUE, with {error}") from error
    return overrides


def generator_settings(overrides: dict[str, Any]) -> dict[str, Any]:
    """Returns the overrides that are the generator's, in the form that it takes."""
    if "distraction" in overrides and "distractor_mean" in overrides:
        raise UserError("--set: distractor_mean replaces distraction; give only one")
    lists = [setting.name for setting in fields(Settings) if "names" in setting.metadata]
    return {
        key: [name for name in value.split(",") if name] if key in lists else value
        for key, value in overrides.items()
        if key in GENERATOR_KEYS and not (key in lists and value == "all")
    }


def plain_name(name: str) -> str:
    """Removes the differences between ways to type a rule's or an attribute's name."""
    return re.sub(r"[\s_.-]+", " ", name.lower().replace("colour", "color")).strip()


def _parse_names(text: str, names: Sequence[str]) -> str:
    """Spells a list in one way, so that a run resumes however it is typed."""
    given = set(map(plain_name, text.split(","))) - {""}
    known = {plain_name(name): name for name in names}
    if given == {"all"}:
        return "all"
    if not given <= set(known):
        raise ValueError(f"all, or commas between any of {', '.join(names)}")
    return ",".join(name for key, name in known.items() if key in given)


def _parse_choice(text: str, choices: Sequence[str]) -> str:
    if text not in choices:
        raise ValueError(f"one of {', '.join(choices)}")
    return text


def _parse_number(text: str, whole: bool, least: float, most: float) -> float:
    try:
        value = int(text) if whole else float(text)
    except ValueError:
        value = math.nan
    if not (math.isfinite(value) and least <= value <= most):
        upper = "up" if most == math.inf else f"to {most}"
        raise ValueError(f"a {'whole ' * whole}number from {least} {upper}")
    return value
