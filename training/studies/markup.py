"""Writes tables as Markdown and as LaTeX, so that any name shows as it was typed."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from serving.common.errors import printable

#: An underscore between two letters or digits means nothing in Markdown.
_MARKDOWN_SIGNS = re.compile(r"[\\|*`\[\]<>&~$#]|(?<![^\W_])_|_(?![^\W_])")
_LATEX_SIGNS = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "&%$#_{}"},
        # At the start of a line, these would be read as part of the line break before it.
        **{sign: f"{{{sign}}}" for sign in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "β": r"$\beta$",
        "δ": r"$\delta$",
    }
)


class Table(NamedTuple):
    """A title, the columns' headings, and the rows below them.

    A row has two names, which may be anybody's text, and then our own figures.
    """

    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]


def markdown(table: Table) -> str:
    def text(name: str) -> str:
        return _MARKDOWN_SIGNS.sub(r"\\\g<0>", printable(name))

    rows = [
        map(text, table.headings),
        ["---"] * len(table.headings),
        *([*map(text, row[:2]), *row[2:]] for row in table.rows),
    ]
    return "\n".join([text(table.title), "", *(f"| {' | '.join(row)} |" for row in rows), ""])


def latex(table: Table, long: bool = False) -> str:
    """Returns a floating table, or with `long` one that may run over pages."""

    def text(name: str) -> str:
        return printable(name).translate(_LATEX_SIGNS)

    def row(cells: Sequence[str]) -> str:
        return " & ".join(map(text, cells)) + r" \\"

    columns = "ll" + "r" * len(table.headings[2:])
    caption = rf"\caption{{{text(table.title)}}}"
    head = [r"\toprule", row(table.headings), r"\midrule"]
    body = [*map(row, table.rows), r"\bottomrule"]
    if long:
        start = [rf"\begin{{longtable}}{{{columns}}}", rf"{caption} \\", *head, r"\endfirsthead"]
        return "\n".join([*start, *head, r"\endhead", *body, r"\end{longtable}", ""])
    start = [r"\begin{table}", caption, r"\centering", rf"\begin{{tabular}}{{{columns}}}"]
    return "\n".join([*start, *head, *body, r"\end{tabular}", r"\end{table}", ""])
