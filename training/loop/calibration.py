"""Temperature scaling (Guo et al., "On Calibration of Modern Neural Networks")."""

import numpy as np

#: A validation set without a single error would otherwise ask for a temperature of 0.
_TEMPERATURES = np.geomspace(0.5, 4, 61)
#: Fewer puzzles than this may all be right by luck, so they never make a model surer.
_ENOUGH_TO_SHARPEN = 200


def fit_temperature(logits: np.ndarray, answers: np.ndarray) -> float:
    """Returns the divisor of `(puzzles, candidates)` logits that makes the answers likeliest."""
    scaled = logits.astype(np.float64) / _TEMPERATURES[:, None, None]
    losses = np.logaddexp.reduce(scaled, axis=-1) - scaled[:, np.arange(len(answers)), answers]
    best = round(float(_TEMPERATURES[losses.mean(axis=1).argmin()]), 3)
    return best if len(answers) >= _ENOUGH_TO_SHARPEN else max(best, 1.0)
