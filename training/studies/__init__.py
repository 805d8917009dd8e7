"""The papers' tables and figures. Each study is a function from a `Lab` to `Findings`."""

from typing import NamedTuple


class Study(NamedTuple):
    """What a study shows of its paper, its `MODULE:FUNCTION` in this folder, and its flags.

    Attributes:
        takes: Those of `--row`, `--model` and `--regime` that it has a use for.
    """

    shows: str
    function: str
    takes: tuple[str, ...] = ()


_ROWS, _MODELS, _REGIMES = ("--row",), ("--row", "--model"), ("--row", "--model", "--regime")
STUDIES = {
    "sets": Study("Table 1", "comparators.sets:maximum", _MODELS),
    "sprites": Study("Table 2", "comparators.sprites:accuracy", _MODELS),
    "pgm-extrapolation": Study("Table 3", "comparators.pgm:extrapolation", _MODELS),
    "projection-count": Study("Table 7", "comparators.pgm:projection_count"),
    "pretraining": Study("Table 8", "comparators.pgm:pretraining"),
    "comparator-input": Study("Table 9", "comparators.sprites:comparator_input"),
    "correlation": Study("Table 10", "comparators.manifolds:correlation"),
    "pgm-regimes": Study("Table 11", "comparators.pgm:regimes", _REGIMES),
    "landscape": Study("Figures 4, 8, 9 and 11", "comparators.manifolds:landscape"),
    "projection-dim": Study("Figure 5", "comparators.sprites:projection_dim"),
    "sample-complexity": Study("Figure 6", "comparators.complexity:sample_complexity"),
    "hausdorff": Study("Figure 10", "comparators.manifolds:hausdorff"),
    "frar": Study("the FRAR paper's claims", "frar:claims", _ROWS),
    "curricula": Study("the teacher against its rivals", "curricula:compare", _ROWS),
    "raven-regimes": Study("A-I-RAVEN", "general:raven_regimes", _REGIMES),
    "general-design": Study("the parts of general", "general:design", _ROWS),
}
