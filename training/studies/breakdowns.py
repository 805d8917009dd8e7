"""A study's test accuracies again for each layout and each rule, with validation beside them."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from training.studies.cells import Cell

_GROUPINGS = ("layout", "rule")


class Part(NamedTuple):
    """One group's share of a cell. Both of its cells have that cell's row and column.

    Attributes:
        setting: What tells that cell from the table's other test accuracies.
        group: The name of the layout or the rule.
    """

    setting: str
    group: str
    validation: Cell
    test: Cell


def breakdowns(cells: Sequence[Cell]) -> dict[str, list[Part]]:
    """Returns the parts of each test accuracy, by `layout` and by `rule` if its runs have those."""
    tested = [cell for cell in cells if cell.key == "test_accuracy"]
    in_row = Counter(cell.row for cell in tested)
    found: dict[str, list[Part]] = {}
    for grouping in _GROUPINGS:
        keys = (f"val_accuracy_by_{grouping}", f"test_accuracy_by_{grouping}")
        for cell in tested:
            setting = cell.row if in_row[cell.row] == 1 else f"{cell.row}, {cell.column}"
            groups = {
                name for run in cell.runs for key in keys for name in run.results.get(key, ())
            }
            for group in sorted(groups):
                validation, test = (
                    Cell.of(cell.row, cell.column, cell.runs, key, group=group) for key in keys
                )
                found.setdefault(grouping, []).append(Part(setting, group, validation, test))
    return found
