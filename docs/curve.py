"""`python -m docs.curve RUN` plots the shipped solver's accuracy against the puzzles seen."""

import argparse
import json
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from training.runs.run_folder import RunFolder

_PARTS = ("RAVEN", "PGM-like")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    run = parser.parse_args().run
    lessons = list(map(json.loads, (run / "metrics.jsonl").read_text().splitlines()))
    seen = np.array([x["step"] for x in lessons]) * RunFolder(run).read_config()["batch_size"]
    parts = {x: x.split()[0] for x in lessons[0]["val_count_by_category"]}
    figure = Figure((6, 3.4), layout="constrained")
    axes = figure.subplots()
    for part in ("drawn", *_PARTS):
        names = [x for x, word in parts.items() if part == (word if word in _PARTS else "drawn")]
        right = [[x["val_accuracy_by_category"][name] for name in names] for x in lessons]
        axes.plot(seen / 1e6, 100 * np.mean(right, axis=1), label=part)
    axes.set(xlabel="millions of puzzles seen", ylabel="validation accuracy, %", ylim=(50, 100))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(Path(__file__).parent / "plots/general.png", dpi=110)


if __name__ == "__main__":
    main()
