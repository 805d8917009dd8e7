"""Curricula: they choose the mixture of categories that the student trains on next."""

from importlib.util import find_spec

from serving.cli import note
from serving.errors import UserError
from training.curricula.curriculum import Curriculum, Feedback, Uniform
from training.settings import LoopSettings, Settings

__all__ = ["CURRICULA", "Curriculum", "Feedback", "Uniform", "build"]

CURRICULA = ("ddpg", "uniform")

#: Works on Python 3.12 too, where the pygame that tf-agents pins, and never uses, cannot install.
_INSTALL = (
    "pip install tf-keras gin-config gym==0.23.0 cloudpickle dm-tree decorator setuptools && "
    "pip install --no-deps tf-agents==0.18.0 tensorflow-probability==0.22.1"
)


def choose(asked: str | None) -> str:
    """Returns the curriculum to use: by default the teacher, if it is installed."""
    if asked in (None, "ddpg") and find_spec("tf_agents") is None:
        message = f"the DDPG teacher needs tf-agents; install it with: {_INSTALL}"
        if asked:
            raise UserError(message)
        note(f"Sampling uniformly, since {message}")
        return "uniform"
    return asked or "ddpg"


def build(name: str, categories: int, settings: LoopSettings, seed: int) -> Curriculum:
    """Makes the curriculum `name` for a task with this many categories."""
    if name not in CURRICULA:
        raise UserError(f"unknown curriculum {name!r}; choose from {', '.join(CURRICULA)}")
    if name == "uniform":
        return Uniform(categories)
    assert isinstance(settings, Settings), "only puzzles have a teacher"
    from training.curricula.teacher import Teacher

    return Teacher(categories, settings, seed)
