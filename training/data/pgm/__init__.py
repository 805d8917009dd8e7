"""PGM-like puzzles. The official generator is unpublished; this one follows what is known."""

from training.data.pgm.checker import find_rules, fitting_candidates
from training.data.pgm.drawing import draw
from training.data.pgm.generator import PgmGenerator
from training.data.pgm.scene import Rule, Scene

__all__ = ["PgmGenerator", "Rule", "Scene", "draw", "find_rules", "fitting_candidates"]
