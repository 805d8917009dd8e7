"""Procedurally Generated Matrices (Barrett et al., 2018)."""

from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any

from pydantic import AfterValidator, Field
from pydantic.dataclasses import dataclass

from serving.common.errors import UserError
from serving.formats.rules import PGM_RULES
from training.common.fields import CHECKED, number, some_of, spelled, whole
from training.data.families.family import Versions, slotted_family
from training.data.generated import open_generated
from training.data.pgm.generator import PgmGenerator
from training.data.pgm.readings import READINGS
from training.data.pgm.regimes import REGIMES
from training.data.pgm.scene import DIMENSIONS


@dataclass(frozen=True, config=CHECKED)
class PgmSettings:
    """The attributes of `PgmGenerator` that `--set` reaches. The defaults are its own.

    Attributes:
        triples: The rules that may occur; by default all 29.
        most_rules: The most in one puzzle.
        distraction: The chance that each of `distractors` varies.
        distractors: The attributes that may vary without a rule; by default all 7.
        distractor_mean: In place of `distraction`, the mean number that vary. It is met as nearly
            as a puzzle's free attributes allow.
        distractor_spread: That number's standard deviation.
        readings: `all` mixes in other plausible readings of what PGM leaves unpublished.
    """

    triples: Annotated[str, AfterValidator(lambda x: spelled(x, PGM_RULES))] = some_of(PGM_RULES)
    most_rules: int = whole(PgmGenerator.most_rules, least=1, most=4)
    distraction: float = number(PgmGenerator.distraction, most=1)
    distractors: Annotated[str, AfterValidator(lambda x: spelled(x, DIMENSIONS))] = some_of(
        DIMENSIONS
    )
    distractor_mean: float | None = number(PgmGenerator.distractor_mean)
    distractor_spread: float = number(PgmGenerator.distractor_spread)
    readings: str = Field(
        default=PgmGenerator.readings,
        pattern=f"^({'|'.join(READINGS)})$",
        description=f"one of {', '.join(READINGS)}",
    )


def _arguments(given: Mapping[str, Any]) -> dict[str, Any]:
    """The generator takes lists where a setting has commas, and has all by default."""
    if "distraction" in given and "distractor_mean" in given:
        raise UserError("--set: distractor_mean replaces distraction; give only one")
    arguments = dict(given)
    for key in ("triples", "distractors"):
        if (names := arguments.pop(key, "all")) != "all":
            arguments[key] = [name for name in names.split(",") if name]
    return arguments


FAMILY = slotted_family(
    name="pgm",
    generate=partial(open_generated, "pgm"),
    title="PGM",
    settings=PgmSettings,
    convert=_arguments,
    regimes=Versions(tuple(REGIMES), PgmGenerator.regime),
    tfds="abstract_reasoning",
)
