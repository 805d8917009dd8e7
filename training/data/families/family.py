"""What the commands know of one family of puzzles."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from pydantic.dataclasses import dataclass as checked_dataclass

from serving.formats.puzzle import PANEL_SIDE
from training.data.source import PuzzleSource


@checked_dataclass(frozen=True)
class NoSettings:
    """The settings of a generator that has none."""


@dataclass(frozen=True)
class Versions:
    """The values of `--regime` or `--variant`, and the one that is taken without the flag."""

    names: tuple[str, ...]
    usual: str


@dataclass(frozen=True)
class Family:
    """One kind of puzzle. Every list of families, and every flag's choices, derive from these.

    Attributes:
        name: What commands, run folders and cards call it.
        generate: Returns its generated puzzles as a `PuzzleSource`. It is given `seed`,
            `balanced`, `workers` and `by_slot` by name, as `GeneratedPuzzles` describes them, and
            may ignore all but the first. It also gets the regime, the variant and the `--set`
            keys that the user gave.
        title: What messages call it, if not its name.
        side: The pixels along each side of a generated panel. For a model of another size the
            panels are resized, just as the scorer resizes them.
        settings: A pydantic dataclass of the generator's `--set` keys, each with a default.
        convert: Turns the keys that were given into the arguments of `generate`.
        regimes: The ways to make its test split differ from the others.
        variants: The ways to make its wrong answers.
        model: The default model.
        labelled_model: The default model if the puzzles come with attribute labels.
        supervision: The default supervision; None is all that the data offers.
        any_shape: Whether its puzzles may be other than 3 x 3 with 8 candidates.
        has_slots: Whether the library knows where its shapes stand, as slot models need.
        own_command: Whether `python -m training.NAME` exists. `training.puzzles` trains the rest.
        tfds: The dataset that `--data tfds` stands for.
        as_files: Whether `python -m training.data` can write, show and audit it. The source then
            has `generator.scene`, `arrays`, `path` and `share_out`, as `GeneratedPuzzles` has.
        companions: Given a scene, returns the files that go beside its npz file, by suffix.
    """

    name: str
    generate: Callable[..., PuzzleSource] | None = None
    title: str = ""
    side: int = PANEL_SIDE
    settings: type = NoSettings
    convert: Callable[[Mapping[str, Any]], dict[str, Any]] = dict
    regimes: Versions | None = None
    variants: Versions | None = None
    model: str = "general"
    labelled_model: str | None = None
    supervision: str | None = "answers"
    any_shape: bool = True
    has_slots: bool = False
    own_command: bool = False
    tfds: str | None = None
    as_files: bool = False
    companions: Callable[[Any], Mapping[str, bytes]] = lambda scene: {}

    def __str__(self) -> str:
        return self.title or self.name

    @property
    def command(self) -> str:
        return f"python -m training.{self.name if self.own_command else 'puzzles'}"

    @property
    def usual_version(self) -> str | None:
        """The variant, or else the regime, that is taken without a flag."""
        versions = self.variants or self.regimes
        return versions.usual if versions else None

    def unusual(self, regime: str | None, variant: str | None) -> list[str]:
        """Returns those of the two that are given and differ from what is taken without a flag."""
        usual = [versions.usual for versions in (self.regimes, self.variants) if versions]
        return [name for name in (regime, variant) if name and name not in usual]


#: Describes the family of a published dataset of 3 x 3 matrices, whose shapes stand in slots.
slotted_family = partial(
    Family,
    labelled_model="slots",
    supervision=None,
    any_shape=False,
    has_slots=True,
    own_command=True,
    as_files=True,
)
