"""`python -m benchmarks.banks FOLDER`: what item banks lose as files, against their clean panels.

Each bank is a subfolder that holds `panels/NAME.npz`, and the same items' pictures in `files/`.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.cuts import outcome_of, summary
from serving import ShippedScorer
from serving.formats import Puzzle, read_puzzles
from serving.formats.fitting import fit_panels
from serving.formats.puzzle import PANEL_SIDE


def _in_the_order_of(found: Puzzle, clean: Puzzle) -> Puzzle:
    """A bank's panels may count the candidates down the columns, as its sheets' labels do."""
    context, offered, cut = (
        fit_panels(x, PANEL_SIDE) for x in (clean.context, clean.candidates, found.candidates)
    )
    if len(offered) != len(cut) or len(cut) % 2:
        return Puzzle(context, offered)
    orders = offered, offered[np.arange(len(offered)).reshape(2, -1).T.ravel()]
    return Puzzle(context, min(orders, key=lambda x: abs(x.astype(int) - cut).sum()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cuts-only", action="store_true", help="ask no solver")
    options = parser.parse_args()
    scorer = ShippedScorer(threads=1)
    for bank in sorted(x.parent for x in options.folder.glob("*/panels")):
        files = read_puzzles(bank / "files", on_error=lambda _: None)
        read = {Path(x.source).stem: x for x in files}
        cuts, right = Counter[str](), Counter[str]()
        for clean in read_puzzles(bank / "panels"):
            found = read.get(Path(clean.source).stem)
            cuts[outcome_of(found, _in_the_order_of(found or clean, clean))] += 1
            for name, puzzle in {"panels": clean, "files": found}.items():
                if puzzle and not options.cuts_only:
                    right[name] += scorer.score(puzzle).answer == puzzle.answer
        print(f"{bank.name:12}{summary(cuts)}", flush=True)
        if not options.cuts_only:
            print(f"{'':12}right answers: {right['panels']} as panels, {right['files']} as files")


if __name__ == "__main__":
    main()
