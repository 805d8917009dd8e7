"""What the benchmarks are held to. Each prints a row of one table for each of its targets."""

from typing import NamedTuple

HEADER = "| what | against | target | measured | |\n|---|---|---|---|---|"


class Target(NamedTuple):
    """`form` formats both the limit and the figure."""

    what: str
    against: str
    at_least: bool
    limit: float
    form: str

    @property
    def opening(self) -> str:
        """The cells of its row that no measurement changes."""
        bound = f"at {'least' if self.at_least else 'most'} {self.form.format(self.limit)}"
        return f"| {self.what} | {self.against} | {bound} |"

    def row(self, figure: float, text: str | None = None) -> str:
        met = figure >= self.limit if self.at_least else figure <= self.limit
        return f"{self.opening} {text or self.form.format(figure)} | {'met' if met else 'missed'} |"


def _least(limit: float, form: str, what: str, against: str = "") -> Target:
    return Target(what, against, True, limit, form)


def _most(limit: float, form: str, what: str, against: str = "") -> Target:
    return Target(what, against, False, limit, form)


_TIMES, _SHARE, _WHOLE = "{:.2f} x", "{:.1%}", "{:,.0f}"
_FAMILIES = ("pgm", "raven")

#: By benchmark, and then by the key that it gives to `report`.
TARGETS: dict[str, dict[str, Target]] = {
    "relations": {
        x: _least(2.5, _TIMES, f"speed of `{x}`'s relation step, `paper` size", "the literal sum")
        for x in ("len", "wren")
    },
    "feeding": {
        x: _least(0.75, _SHARE, f"rate of `training.{x}`, sampling uniformly", "one cached batch")
        for x in _FAMILIES
    },
    "scenes": {
        x: _least(2, _TIMES, f"rate of fresh {x.upper()} scenes", "drawing on the host")
        for x in _FAMILIES
    },
    "teaching": {
        x: _most(0.12, _SHARE, f"time that teaching adds to `training.{x}`", "uniform sampling")
        for x in _FAMILIES
    },
    "fit_teacher": {
        x: _most(0.05, _SHARE, f"time that the teacher adds to a small {x.upper()}", "plain `fit`")
        for x in ("mlp", "cnn")
    },
    "startup": {
        x: _most(
            3, _TIMES, f"time of `serving score`, one {x.upper()} file", "`import onnxruntime`"
        )
        for x in _FAMILIES
    },
    "server": {
        "rate": _least(0.85, _SHARE, "the server's rate with 8 clients", "bare ONNX Runtime"),
        "faults": _most(0, _WHOLE, "wrong or lost replies, with a reload and a burst"),
        "memory": _most(1.05, _TIMES, "the server's memory at the end", "just after the burst"),
    },
    "generator": {"rate": _least(1000, _WHOLE, "puzzles a second of the slowest generator")},
    "shards": {
        "size": _most(50, "{:.1f} KB", "a puzzle in the larger family's shards"),
        "memory": _most(1.2, _TIMES, "peak memory to prepare or train", "a tenth of the files"),
    },
    "fidelity": {
        "raven": _most(0.001, "{:.3%}", "pixels that differ in redrawn RAVEN", "official files"),
        "sprites": _most(1, "{:.2f}", "pixels that differ in a sprite", "real dSprites"),
    },
    "general": {
        "banks": _least(0.82, _SHARE, "`general` on the item banks, mean of the banks"),
        "course": _least(0.9, _SHARE, "`general` on the course matrices"),
        "i-raven": _least(0.94, _SHARE, "`general` on official I-RAVEN"),
        "pgm-like": _least(0.94, _SHARE, "`general` on another generator's PGM-like puzzles"),
        "disturbed": _most(3, "{:.1f} points", "its worst loss to a shift, scale or grey paper"),
        "unwarned": _most(0.015, _SHARE, "wrong with no warning, on the banks"),
        "warned": _most(0.25, _SHARE, "right answers that get a warning, on the banks"),
        "no answer": _least(0.8, _SHARE, "warned when the right candidate is out, on the banks"),
        "reasons": _least(0.85, _SHARE, "right answers that name a true rule"),
    },
    "shipped": {
        "i-raven": _least(0.97, _SHARE, "`raven` on official I-RAVEN"),
        "layout": _least(0.92, _SHARE, "`raven` on its hardest layout"),
        "jpeg": _most(3, "{:.1f} points", "`raven`'s loss at JPEG quality 75", "the clean panels"),
        "others": _least(0.95, _SHARE, "`raven` on official RAVEN and RAVEN-FAIR"),
        "sheets": _least(0.9, _SHARE, "`raven` on JPEG sheets"),
        "pgm-like": _least(0.9, _SHARE, "`pgm` on another generator's puzzles"),
        "pgm-published": _least(0.75, _SHARE, "`pgm` on 4 real puzzles"),
        "extrapolation": _least(0.4, _SHARE, "`pgm-extrapolation` on unseen sizes and colours"),
        "rules": _least(0.9, _SHARE, "the lowest agreement of named rules", "the files' labels"),
        "calibration": _most(0.05, "{:.3f}", "the highest calibration error on npz files"),
    },
}


def report(benchmark: str, figures: dict[str, float]) -> None:
    """Prints a benchmark's rows."""
    print()
    for key, figure in figures.items():
        print(TARGETS[benchmark][key].row(figure), flush=True)
