"""Groups of held-out puzzles, such as those of one layout, for which a run reports its accuracy."""

from collections import defaultdict

from training.data.source import PuzzleSource

#: For each way of grouping, such as `layout`, the indices of each group's examples by its name.
Groups = dict[str, dict[str, list[int]]]


def groups_of(source: PuzzleSource, split: str, count: int) -> Groups:
    """Groups the first `count` puzzles of a split. A puzzle may be in several groups.

    It asks the source's `group_names(split, count)`, if there is one. That yields each puzzle's
    groups in each way of grouping, without drawing or reading the puzzle.
    """
    if not (group_names := getattr(source, "group_names", None)):
        return {}
    groups: Groups = defaultdict(lambda: defaultdict(list))
    for index, puzzle in enumerate(group_names(split, count)):
        for grouping, names in puzzle.items():
            for name in names:
                groups[grouping][name].append(index)
    return {grouping: dict(sorted(members.items())) for grouping, members in groups.items()}
