"""A page of the puzzles that a model got wrong. It is one file, with no script."""

import base64
import io
from functools import cache
from html import escape
from pathlib import Path
from typing import Any

from serving.common.errors import UserError, printable
from serving.evaluation import headline
from serving.explanation import Explanation
from serving.formats.puzzle import Puzzle, letter_of
from serving.plot import draw_sheet
from serving.scorer import Result, Scorer

#: A picture takes about 60 KB of the page.
MOST_SHOWN = 200
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
body {{ font: 16px/1.4 system-ui, sans-serif; margin: 1.5rem; color: #1f2328; background: white }}
main {{ display: grid; gap: 1rem; grid-template-columns: repeat(auto-fill, minmax(20rem, 1fr)) }}
section {{ border: 1px solid #d0d7de; border-radius: 6px; padding: 0 1rem }}
h1, h2, p {{ overflow-wrap: anywhere }}
h2 {{ font-size: 1rem }}
img {{ width: 100% }}
</style>
<h1>{title}</h1>
<p>{summary}</p>
<main>
{sections}
</main>
</html>
"""


class FailuresPage:
    """Collects wrong answers with `add`. The path is checked at once, before any work is done."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() not in (".html", ".htm"):
            raise UserError(f"{path}: --failures writes a web page; end the name in .html")
        if not path.parent.is_dir():
            raise UserError(f"{path}: the folder {path.parent} does not exist; create it first")
        self._path, self._count = path, 0
        self._sections: list[str] = []
        self._specialist = cache(lambda family: Scorer.load(family, threads=1))

    def add(self, puzzle: Puzzle, result: Result) -> None:
        self._count += 1
        if self._count > MOST_SHOWN:
            return
        assert puzzle.answer is not None
        names = puzzle.candidate_names or [*map(letter_of, range(len(puzzle.candidates)))]
        choice = _text(f"Chose {names[int(result.answer)]}; the answer is {names[puzzle.answer]}.")
        facts = {
            "Missed": self._missed(puzzle, result),
            "Rules in the file": ", ".join(puzzle.rules),
            "Layout": puzzle.layout,
            "Category": puzzle.category,
        }
        lines = [choice, *(f"<b>{name}:</b> {_text(fact)}" for name, fact in facts.items() if fact)]
        file = io.BytesIO()
        draw_sheet(puzzle, result).save(file, "PNG")
        self._sections.append(
            f"<section><h2>{_text(puzzle.source)}</h2><p>{'<br>'.join(lines)}</p>"
            f'<img alt="{choice}" src="data:image/png;base64,'
            f'{base64.b64encode(file.getvalue()).decode()}"></section>'
        )

    def write(self, report: dict[str, Any]) -> str:
        """Writes the page, and returns a line that says so."""
        shown = f"{len(self._sections)} of {self._count} wrong answers"
        page = _PAGE.format(
            title=_text(f"Wrong answers of {report['model']}"),
            summary=_text(f"This shows {shown}. Overall: {headline(report)}."),
            sections="\n".join(self._sections),
        )
        self._path.write_text(page, encoding="utf-8")
        return f"Drew {shown} in {self._path}"

    def _missed(self, puzzle: Puzzle, result: Result) -> str | None:
        """Names the rule that the wrong answer goes against, where that can be told."""
        if len(puzzle.rules) == 1:
            return puzzle.rules[0]
        if result.explanation and not result.explanation.places:  # it names attributes
            unfound = [x for x in puzzle.rules if not _was_found(x, result.explanation)]
            return f"{', '.join(unfound)} (not among the rules that it found)" if unfound else None
        if not puzzle.family:
            return None
        # A shipped solver's reasons count only where it is right and has no doubts.
        try:
            judged = self._specialist(puzzle.family).score_puzzle(puzzle)
        except UserError:
            return None
        if judged.answer != puzzle.answer or judged.warnings or not judged.explanation:
            return None
        broken = ", ".join(judged.explanation.broken[result.answer])
        return f"the rule on {broken} (according to the solver {judged.model})" if broken else None


def _was_found(rule: str, explanation: Explanation) -> bool:
    """Compares a file's rule, such as `size arithmetic`, with those that a model names."""
    *attribute, relation = rule.lower().split()
    if relation == "constant":  # RAVEN's files also give this label to attributes that are noise.
        return True
    return any(
        found.relation.lower() == relation and set(attribute) <= set(found.attribute.split())
        for found in explanation.rules
    )


def _text(value: str) -> str:
    return escape(printable(value))
