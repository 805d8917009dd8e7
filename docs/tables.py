"""`python -m docs.tables`: writes the manual's tables of results from `docs/results/*.csv`.

A result file's first line says how it was made. After `# printed by:` stands one command, whose
first table the file holds. After `# collected from:` stand those whose reports it sums up.
"""

import argparse
import csv
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

DOCS = Path(__file__).parent
_PRINTED = "# printed by: "
_ROWS = r"(?:\|.*\n)+"
#: A page names a result file in a comment, and its table follows.
TABLE = re.compile(rf"(<!--(results/[\w-]+\.csv)-->\n\n){_ROWS}")


def markdown(file: Path) -> str:
    _, *lines = file.read_text(encoding="utf-8").splitlines()
    header, *rows = (f"| {' | '.join(cells)} |\n" for cells in csv.reader(lines))
    return "".join([header, "|---" * (header.count("|") - 1) + "|\n", *rows])


def filled(page: Path) -> str:
    """Returns a page's text with each table as its result file has it."""
    text = page.read_text(encoding="utf-8")
    return TABLE.sub(lambda found: found[1] + markdown(page.parent / found[2]), text)


def measure(file: Path) -> None:
    """Runs a result file's command again, and stores the table that it prints."""
    origin = file.read_text(encoding="utf-8").splitlines()[0]
    if not origin.startswith(_PRINTED):
        sys.exit(f"{file} sums up several reports; run its commands, and edit it")
    _, *words = map(os.path.expandvars, shlex.split(origin.removeprefix(_PRINTED)))
    printed = subprocess.check_output([sys.executable, *words], encoding="utf-8")
    header, _, *rows = re.findall(f"(?m)^{_ROWS}", printed)[0].splitlines()
    with file.open("w", encoding="utf-8", newline="") as out:
        print(origin, file=out)
        cells = ([cell.strip() for cell in row.split("|")[1:-1]] for row in (header, *rows))
        csv.writer(out, lineterminator="\n").writerows(cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="result files to measure again first")
    for file in parser.parse_args().files:
        measure(file)
    for page in DOCS.glob("*.md"):
        page.write_text(filled(page), encoding="utf-8")


if __name__ == "__main__":
    main()
