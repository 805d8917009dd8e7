"""The one table of trainable models. A new model is a module in this folder and a word here."""

from dataclasses import replace

from training.common import plugins
from training.solvers import general, papers, slots
from training.solvers.solver import Solver

_MODULES = (slots, general, papers)
SOLVERS = {solver.name: solver for module in _MODULES for solver in module.SOLVERS}
SIZES = tuple(dict.fromkeys(size for solver in SOLVERS.values() for size in solver.recipes))
#: No new run builds these. Their stored runs resume, since a checkpoint holds its architecture.
RETIRED = ("latent", "pyramid")


def named(name: str) -> Solver:
    """A user's own `MODULE:FUNCTION` trains as LEN does, by default from the answers alone."""
    if plugins.is_plugin(name) or name in RETIRED:
        recipes = SOLVERS["len"].recipes
        return Solver(name, {x: replace(recipes[x], supervision="answers") for x in recipes})
    return SOLVERS[name]
