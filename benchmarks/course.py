"""The problems of Georgia Tech's course CS 7637, each of which is a sheet and loose panels."""

import io
import tarfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np
from PIL import Image

from benchmarks.distortions import Upload
from benchmarks.likeness import are_the_same
from serving import Result, ShippedScorer, UserError
from serving.formats import Puzzle
from serving.formats.puzzle import PANEL_SIDE

#: The candidates' numbers along a sheet's rows, by the context's panels. They run down its columns.
_NUMBERS = {3: "142536", 8: "15263748"}


class Problem(NamedTuple):
    """`loose` has the candidates in the sheet's order, and `drawn` is those files as they are."""

    sheet: Upload
    loose: Upload
    drawn: Puzzle


def problems(archive: Path) -> Iterator[Problem]:
    with tarfile.open(archive) as opened:
        files = {x.name: file.read() for x in opened if (file := opened.extractfile(x))}
    for name in sorted(x for x in files if x.endswith(".PNG")):
        folder = name.rpartition("/")[0]
        count = 8 if f"{folder}/H.png" in files else 3
        loose = [files[f"{folder}/{x}.png"] for x in ascii_uppercase[:count] + _NUMBERS[count]]
        greys = (Image.open(io.BytesIO(file)).convert("L") for file in loose)
        panels = np.array([x.resize((PANEL_SIDE,) * 2, Image.Resampling.LANCZOS) for x in greys])
        answer = _NUMBERS[count].index(files[f"{folder}/ProblemAnswer.txt"].decode().strip())
        drawn = Puzzle(panels[:count], panels[count:], name, answer)
        yield Problem(Upload([files[name]]), Upload(loose, count), drawn)


def outcome_of(result: Result, drawn: Puzzle) -> str:
    """Calls an answer `right`, or wrong and `warned` of, or wrong and `silent`."""
    if result.answer == drawn.answer:
        return "right"
    return "warned" if result.warnings else "silent"


def compare_with_loose_panels(archive: Path, scorer: ShippedScorer) -> None:
    """Prints how the sheets and the loose panels are cut and answered."""
    counts: dict[str, Counter[str]] = {"sheets": Counter(), "loose panels": Counter()}
    found = list(problems(archive))
    for problem in found:
        for count, upload in zip(counts.values(), (problem.sheet, problem.loose), strict=True):
            try:
                puzzle = upload.read()
                count["cut"] += are_the_same(puzzle, problem.drawn)
                result = scorer.score(puzzle)
            except UserError:
                count["refused"] += 1
                continue
            count[outcome_of(result, problem.drawn)] += 1
    print(f"course: {len(found)} problems")
    for name, count in counts.items():
        print(
            f"  {name:18} cut as drawn {count['cut']}; right {count['right']} "
            f"({count['right'] / len(found):.1%}), refused {count['refused']}, "
            f"wrong with a warning {count['warned']}, without {count['silent']}"
        )
