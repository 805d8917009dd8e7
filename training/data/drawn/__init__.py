"""Matrices of line drawings in no fixed style. `docs/drawn.md` describes them."""

from training.data.drawn.generator import CATEGORIES, DrawnGenerator, Scene
from training.data.drawn.pen import SIDE

__all__ = ["CATEGORIES", "SIDE", "DrawnGenerator", "Scene"]
