"""Finds how a puzzle's panels are moved, scaled and tinted."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_relational.layers import MLP
from keras_relational.layers.base import BaseLayer, Tensor, constant, register
from keras_relational.layers.window_sampler import sample_edges
from keras_relational.models.slots.pose import LIMITS, coverage

#: Estimates are rounded to these fractions of a pixel and of a logarithm, and the paper to this
#: fraction of a grey level, or each pass would enlarge the last digits in which runtimes differ.
_PARTS, _PAPER_PARTS = np.array([8, 8, 512, 128]), 8


@register
class Aligner(BaseLayer):
    """Estimates one pose for a puzzle from its context, so that no candidate affects another.

    The paper's grey is measured. The rest is learned from each panel's *profiles*: the mean and
    the darkest ink of every row, and of every column. One small network reads them several times,
    each time resampled under the estimate so far, and says what is left to correct. It computes
    in float32 under every policy, and learns only from a loss on its estimates.

    Args:
        samples: How many numbers a resampled profile has.
        units: The widths of the network that reads one panel along one axis.
        passes: How often it reads.
        block: The side of the squares of pixels whose lightest are taken for the paper.
        paper_spread: How many grey levels below the lightest square still count as paper.
        darkest_paper: Anything darker than this grey is ink.
        step_sizes: What one unit of the network's output means for a shift, and for the
            logarithms of scale and contrast.

    Call arguments:
        inputs: The context, `(batch, panels, side, side)` from 0 to 255.

    Returns:
        The pose `(batch, 5)`, which `pose.py` describes and which passes no gradient. And each
        pass's estimate of its first four numbers, `(batch, passes, 4)`.
    """

    samples: int = 80
    units: Sequence[int] = (112, 64)
    passes: int = 3
    block: int = 8
    paper_spread: float = 6.0
    darkest_paper: float = 190.0
    step_sizes: Sequence[float] = (4.0, 0.1, 0.1)
    casts_inputs = False

    def build(self, input_shape: Any) -> None:
        network, width = partial(self._add_layer, MLP, dtype="float32"), self.units[-1]
        hidden = partial(network, activate_final=True, kernel_initializer="he_normal")
        self.profile_network = hidden("profile_network", 3 * (self.samples - 1) + 1, self.units)
        self.puzzle_network = hidden("puzzle_network", 2 * width, (width,))
        self.step_head = network("step_head", width, (3,), kernel_initializer="zeros")

    def call(self, inputs: Tensor) -> list[Tensor]:
        paper, profiles = self.measure(inputs)
        estimate, estimates = self.refine(profiles, ops.tile(ops.zeros_like(paper), (1, 4)))
        return [ops.concatenate([estimate, paper], axis=1), estimates]

    def refine(self, profiles: Tensor, estimate: Tensor) -> tuple[Tensor, Tensor]:
        """Corrects `(batch, 4)`. Returns the result, within `LIMITS`, and each pass's estimate."""
        _, _, count, side = profiles.shape
        # Here and below, `axes` counts two for each puzzle: down, and then across.
        profiles = ops.reshape(profiles, (-1, count, side))  # (axes, profiles, side)
        darkest = ops.max(profiles[:, count // 2 :], axis=2, keepdims=True)
        least, most, parts = (constant(x, like=estimate) for x in (*LIMITS, _PARTS))
        estimates = []
        for _ in range(self.passes):
            estimates.append(estimate + self._correction(profiles, darkest, estimate))
            rounded = ops.round(ops.stop_gradient(estimates[-1]) * parts) / parts
            estimate = ops.minimum(ops.maximum(rounded, least), most)
        return estimate, ops.stack(estimates, axis=1)

    def measure(self, panels: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the paper's grey `(batch, 1)`, and ink from 0 to 1 `(batch, 2, profiles, side)`.

        For each axis, the profiles are all the panels' means, and then all their darkest pixels.
        """
        _, count, side, _ = panels.shape
        pixels, blocks = ops.cast(panels, "float32"), side // self.block
        strips = ops.mean(ops.reshape(pixels, (-1, self.block, side)), axis=1)
        squares = ops.mean(ops.reshape(strips, (-1, count * blocks**2, self.block)), axis=2)
        paper = self._paper(squares)
        column_means = ops.mean(ops.reshape(strips, (-1, count, blocks, side)), axis=2)
        down = [ops.mean(pixels, axis=3), ops.min(pixels, axis=3)]
        greys = ops.concatenate([*down, column_means, ops.min(pixels, axis=2)], axis=1)
        return paper, ops.reshape(1 - greys / ops.expand_dims(paper, -1), (-1, 2, 2 * count, side))

    def _paper(self, squares: Tensor) -> Tensor:
        """Averages the light squares. The lightest alone is too light wherever there is noise."""
        lightest = ops.max(squares, axis=1, keepdims=True)
        shortfalls = lightest - squares
        weights = ops.relu(self.paper_spread - shortfalls)
        total, weight = (ops.sum(x, axis=1, keepdims=True) for x in (weights * shortfalls, weights))
        paper = ops.round((lightest - total / weight) * _PAPER_PARTS) / _PAPER_PARTS
        return ops.maximum(paper, self.darkest_paper)

    def _correction(self, profiles: Tensor, darkest: Tensor, estimate: Tensor) -> Tensor:
        """Returns `(batch, 4)`. `darkest` is each panel's most ink, `(axes, panels, 1)`."""
        side = profiles.shape[-1]
        by_axis = ops.reshape(ops.take(estimate, [0, 2, 3, 1, 2, 3], axis=1), (-1, 3, 1))
        shift, log_scale, log_contrast = ops.split(by_axis, 3, axis=1)  # each (axes, 1, 1)
        edges, cells = sample_edges(0, side, self.samples), sample_edges(0, side, side)
        resampled = ops.matmul(profiles, coverage(edges[None], cells, shift, ops.exp(log_scale)))

        # Slopes show where shapes begin and end. Their lengths are set to 1, since greys vary.
        slopes = resampled[..., 1:] - resampled[..., :-1]
        slopes *= ops.rsqrt(ops.mean(slopes * slopes, axis=2, keepdims=True) + 4e-4)
        of_means, of_darkest = ops.split(slopes, 2, axis=1)  # each (axes, panels, samples - 1)
        blackness = 8 * ops.maximum(darkest / ops.exp(log_contrast) - 1, -0.5)
        features = ops.concatenate([of_means, ops.abs(of_means), of_darkest, blackness], axis=2)
        pooled = ops.mean(self.profile_network(features), axis=1)

        down, across = ops.split(ops.reshape(pooled, (-1, 2 * self.units[-1])), 2, axis=1)
        own_axis_first = ops.concatenate([down, across, across, down], axis=1)
        hidden = self.puzzle_network(ops.reshape(own_axis_first, (-1, 2, 2 * self.units[-1])))
        steps = self.step_head(hidden) * constant(np.array(self.step_sizes), like=hidden)
        return ops.concatenate([steps[:, :, 0], ops.mean(steps[:, :, 1:], axis=1)], axis=1)

    def compute_output_spec(self, inputs: Tensor) -> Any:
        batch = inputs.shape[0]
        return [keras.KerasTensor((batch, 5)), keras.KerasTensor((batch, self.passes, 4))]
