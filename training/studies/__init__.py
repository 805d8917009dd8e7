"""The papers' tables and figures. Each study is a function from a `Lab` to `Findings`."""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from training.studies.findings import Findings
    from training.studies.lab import Lab


class Study(NamedTuple):
    """What a study shows of its paper, and where its function is.

    Attributes:
        has_rows: Whether it takes `--row`.
        has_models: Whether its rows are models, so that it takes `--model` and `--row`.
        has_regimes: Whether it takes `--regime`.
    """

    shows: str
    module: str
    function: str
    has_rows: bool = False
    has_models: bool = False
    has_regimes: bool = False


STUDIES = {
    "sets": Study("Table 1", "comparators.sets", "maximum", has_models=True),
    "sprites": Study("Table 2", "comparators.sprites", "accuracy", has_models=True),
    "pgm-extrapolation": Study("Table 3", "comparators.pgm", "extrapolation", has_models=True),
    "projection-count": Study("Table 7", "comparators.pgm", "projection_count"),
    "pretraining": Study("Table 8", "comparators.pgm", "pretraining"),
    "comparator-input": Study("Table 9", "comparators.sprites", "comparator_input"),
    "correlation": Study("Table 10", "comparators.manifolds", "correlation"),
    "pgm-regimes": Study(
        "Table 11", "comparators.pgm", "regimes", has_models=True, has_regimes=True
    ),
    "landscape": Study("Figures 4, 8, 9 and 11", "comparators.manifolds", "landscape"),
    "projection-dim": Study("Figure 5", "comparators.sprites", "projection_dim"),
    "sample-complexity": Study("Figure 6", "comparators.complexity", "sample_complexity"),
    "hausdorff": Study("Figure 10", "comparators.manifolds", "hausdorff"),
    "frar": Study("the FRAR paper's claims", "frar", "claims", has_rows=True),
    "curricula": Study("the teacher against its rivals", "curricula", "compare", has_rows=True),
    "raven-regimes": Study(
        "A-I-RAVEN", "raven_regimes", "held_out_rules", has_models=True, has_regimes=True
    ),
    "general-design": Study("the parts of general", "general_design", "ablations", has_rows=True),
}


def load(name: str) -> Callable[["Lab"], "Findings"]:
    """Imports a study only when it is asked for, so that `--help` is quick."""
    study = STUDIES[name]
    return getattr(import_module(f"{__name__}.{study.module}"), study.function)
