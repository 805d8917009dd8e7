"""Groups of held-out puzzles, such as those of one layout, for which a run reports its accuracy."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Protocol, runtime_checkable

from training.data.fitted import FittedPuzzles
from training.data.source import PuzzleSource

#: For each way of grouping, such as `layout`, the indices of each group's examples by its name.
Groups = dict[str, dict[str, list[int]]]


@runtime_checkable
class Grouped(Protocol):
    """A source that can say what its puzzles are without drawing or reading them."""

    def group_names(self, split: str, count: int) -> Iterable[Mapping[str, Collection[str]]]:
        """Yields, for each of a split's first puzzles, its groups in each way of grouping."""


def groups_of(source: PuzzleSource, split: str, count: int) -> Groups:
    """Groups the first `count` puzzles of a split. A puzzle may be in several groups."""
    inner = source.source if isinstance(source, FittedPuzzles) else source
    if not isinstance(inner, Grouped):
        return {}
    groups: Groups = defaultdict(lambda: defaultdict(list))
    for index, puzzle in enumerate(inner.group_names(split, count)):
        for grouping, names in puzzle.items():
            for name in names:
                groups[grouping][name].append(index)
    return {grouping: dict(sorted(members.items())) for grouping, members in groups.items()}
