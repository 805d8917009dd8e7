"""Dynamic loss scaling (Micikevicius et al., "Mixed Precision Training").

A factor on the loss keeps small float16 gradients from rounding to zero. Its state is a pair:
the factor, and the steps since the last overflow. Keras's `LossScaleOptimizer` would keep it
inside the update, but here the gradients have to be true before that, to be clipped by the whole
batch's norm, and all replicas have to skip the same steps.
"""

from typing import Any

from keras import ops

FIRST_STATE = (2.0**15, 0.0)
#: Where gradients overflow even at this factor, scaling cannot be the cause.
LEAST_FACTOR = 2.0**-14
_MOST_FACTOR = 2.0**24
#: The steps without an overflow after which the factor doubles.
_PATIENCE = 2000


def after_step(state: Any, finite: Any) -> Any:
    """Returns the next state, given whether this step's gradients were finite."""
    factor, calm_steps = state[0], state[1] + 1
    keeps_counting = ops.logical_and(finite, calm_steps < _PATIENCE)
    changed = ops.where(finite, ops.minimum(factor * 2, _MOST_FACTOR), factor / 2)
    return ops.stack(
        [ops.where(keeps_counting, factor, changed), ops.where(keeps_counting, calm_steps, 0.0)]
    )
