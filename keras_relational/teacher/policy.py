"""The default teacher's actor in NumPy. tf-agents trained it, in `training.curricula.practice`."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np

from keras_relational.teacher.state import TeacherState

WEIGHTS = Path(__file__).with_name("practised.npz")
#: Actions lie in [-1, 1]; the softmax sees them times this.
_SHARPNESS = 2.0
#: The part of every mixture that stays uniform, so that a category can always come back.
_FLOOR = 0.1


def next_mixture(state: TeacherState, actor: Mapping[str, np.ndarray] | None = None) -> np.ndarray:
    """Returns each category's share of the next lesson."""
    weights, x = actor or shipped_actor(), state.features()
    for kernel, bias in (("actor/0", "actor/1"), ("actor/2", "actor/3")):
        x = np.maximum(x @ weights[kernel] + weights[bias], 0)
    actions = np.tanh(x @ weights["actor/4"] + weights["actor/5"])[..., 0]
    return to_mixture(actions, float(weights.get("dead_zone", 0.0)))


def to_mixture(actions: np.ndarray, dead_zone: float = 0.0) -> np.ndarray:
    """A softmax with a floor. A logit within `dead_zone` of the median counts as the median."""
    logits = _SHARPNESS * actions
    if dead_zone:
        leads = logits - np.median(logits, axis=-1, keepdims=True)
        logits = np.where(np.abs(leads) < dead_zone, 0, leads)
    weights = np.exp(logits).astype(np.float64) + 1e-9
    return _FLOOR / weights.shape[-1] + (1 - _FLOOR) * weights / weights.sum(axis=-1, keepdims=True)


@cache
def shipped_actor() -> dict[str, np.ndarray]:
    with np.load(WEIGHTS) as file:
        return {name: file[name] for name in file if name != "format_version"}
