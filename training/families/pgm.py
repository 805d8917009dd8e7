"""Procedurally Generated Matrices (Barrett et al., 2018)."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from serving.common.errors import UserError
from training.data.generated import open_generated
from training.data.pgm.generator import PgmGenerator
from training.data.pgm.regimes import REGIMES
from training.families.family import Versions, slotted_family
from training.settings.data import PgmSettings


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
