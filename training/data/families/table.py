"""The one table of families. A new family is a module in this folder and a word here."""

from serving.common.errors import UserError
from training.data.families import drawn, mixed, own_files, pgm, raven
from training.data.families.family import Family, Versions

FAMILIES = {module.FAMILY.name: module.FAMILY for module in (pgm, raven, drawn, mixed, own_files)}
#: The family that `python -m training.puzzles --data generated` trains on, if the table has it.
GENERATED_OF_ANY_KIND = "drawn"


def register(family: Family) -> Family:
    """Adds a family, so that `python -m training.puzzles --family MODULE:NAME` trains on it."""
    if not family.name.isidentifier():
        raise UserError(f"family {family.name!r}: name it with letters, digits and underscores")
    if FAMILIES.setdefault(family.name, family) != family:
        raise UserError(f"family {family.name!r}: is registered already; choose another name")
    return family


def named(name: str) -> Family:
    if name not in FAMILIES:
        raise UserError(f"unknown puzzle family {name!r}; choose from {', '.join(FAMILIES)}")
    return FAMILIES[name]


def having(regime: str | None, variant: str | None = None) -> Family:
    """Returns the first family with this regime and variant, which plain `tfds` then stands for."""

    def offers(versions: Versions | None, name: str | None) -> bool:
        return name is None or (versions is not None and name in versions.names)

    for family in FAMILIES.values():
        if offers(family.regimes, regime) and offers(family.variants, variant):
            return family
    raise UserError(f"no family has both {regime} and {variant}; leave one out")


def regimes() -> tuple[str, ...]:
    """Returns every family's regimes."""
    names = (name for x in FAMILIES.values() if x.regimes for name in x.regimes.names)
    return tuple(dict.fromkeys(names))


def variants() -> tuple[str, ...]:
    """Returns every family's variants."""
    names = (name for x in FAMILIES.values() if x.variants for name in x.variants.names)
    return tuple(dict.fromkeys(names))
