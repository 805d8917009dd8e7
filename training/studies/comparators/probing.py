"""Fresh pairs of sprites for a finished run, from either side of its training range."""

from typing import TYPE_CHECKING

from training.data.sprites.pairs import Pairs
from training.studies.lab import Run

if TYPE_CHECKING:
    from keras_relational.analysis import Projections

_COUNT = 2000


def probe_pairs(run: Run, part: str, stream: int = 0) -> Pairs:
    """Draws from the test sprites: `within` or `beyond` the training range, or `overall`."""
    from training.tasks.sprites import SpriteTask

    task = run.job.make_task()
    assert isinstance(task, SpriteTask)
    return task.probe(part, min(_COUNT, task.held_out_size("test")), stream)


def projected(run: Run, part: str, stream: int = 0) -> tuple["Projections", Pairs]:
    """Returns such pairs too. The comparator's `a` is their second sprite."""
    pairs = probe_pairs(run, part, stream)
    from keras_relational import analysis

    return analysis.project(run.model(), pairs.inputs()), pairs
