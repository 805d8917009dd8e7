"""Checks that every exported file computes what the model does."""

from collections.abc import Iterator
from functools import cache, partial
from itertools import cycle
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from serving import model_folder
from serving.common.errors import UserError
from serving.formats.fitting import fit_panels
from serving.runtimes import RUNTIMES, load_runtime
from training.common.precision import own_classes
from training.data.pgm import PgmGenerator, draw
from training.export.signature import Signature

#: Absolute for outputs up to 1, and relative to the largest output beyond, since float32's
#: rounding is.
TOLERANCE = 1e-4
#: The batch size, and the size of every other free axis, such as the candidates'.
SIZES = ((1, 8), (3, 8), (2, 1), (5, 3), (2, 11))


def check_parity(model: keras.Model, signature: Signature, folder: Path) -> dict[str, float]:
    """Loads each file as its users will, and returns its largest difference from `model`.

    It runs on the processor wherever the model was trained, since `TOLERANCE` holds there.

    Raises:
        UserError: A file differs by more than `TOLERANCE`, or the model's output is not finite.
    """
    with tf.device("/CPU:0"):
        return _largest_differences(model, signature, folder)


def _largest_differences(
    model: keras.Model, signature: Signature, folder: Path
) -> dict[str, float]:
    card = model_folder.read_card(folder)
    reloaded = keras.saving.load_model(
        folder / model_folder.KERAS_FILE, custom_objects=own_classes(model), compile=False
    )
    runtimes = {name: load_runtime(name, folder, card) for name in RUNTIMES}
    runtimes["keras"] = partial(signature.call, reloaded)
    worst = dict.fromkeys(runtimes, 0.0)
    for inputs in _probes(signature):
        expected = {
            name: np.asarray(x, np.float64) for name, x in signature.call(model, inputs).items()
        }
        if not all(np.isfinite(value).all() for value in expected.values()):
            raise UserError(f"{model.name} gives NaN or infinite outputs; nothing was exported")
        for runtime, run in runtimes.items():
            try:
                outputs = run(inputs)
            except Exception as error:  # each runtime has exception types of its own
                shapes = {name: value.shape for name, value in inputs.items()}
                raise UserError(
                    f"the {runtime} export of {model.name} fails on {shapes} "
                    f"({str(error).splitlines()[0]}); nothing was exported"
                ) from error
            for name, value in expected.items():
                found = np.asarray(outputs[name], np.float64)
                difference = np.abs(found - value).max() if found.shape == value.shape else np.inf
                if not difference <= TOLERANCE * max(1, np.abs(value).max()):
                    raise UserError(
                        f"the {runtime} export of {model.name} differs from it by {difference:.2g} "
                        f"in '{name}' of shape {value.shape}; nothing was exported"
                    )
                worst[runtime] = max(worst[runtime], float(difference))
    return worst


def _probes(signature: Signature) -> Iterator[dict[str, np.ndarray]]:
    """Yields inputs in all `SIZES`. A solver's contexts take each of its lengths in turn."""
    rng, solver = np.random.default_rng(0), signature.solver
    context_lengths = cycle(solver.context_panels if solver else ())
    for batch, free in SIZES:
        probe = {}
        for spec in signature.inputs:
            shape = [size or (free if axis else batch) for axis, size in enumerate(spec.shape)]
            if solver and spec.name == "context":
                shape[1] = next(context_lengths)
            probe[spec.name] = _panels(shape, rng) if solver else _noise(spec, shape, rng)
        yield probe


@cache
def _drawn_puzzles() -> np.ndarray:
    """Returns uint8 `(8, 16, 160, 160)`."""
    scenes = [PgmGenerator().scene("export", index) for index in range(8)]
    return np.stack([draw(scene.shapes, scene.lines) for scene in scenes])


def _panels(shape: list[int], rng: np.random.Generator) -> np.ndarray:
    batch, count, side, _, *colours = shape
    if colours:
        return np.stack([_panels(shape[:-1], rng) for _ in range(colours[0])], axis=-1)
    puzzles = rng.choice(_drawn_puzzles(), batch)
    return np.stack([fit_panels(rng.choice(puzzle, count), side) for puzzle in puzzles])


def _noise(spec: tf.TensorSpec, shape: list[int], rng: np.random.Generator) -> np.ndarray:
    """Integers are 0 or 1, which any mask or embedding takes."""
    values = rng.normal(size=shape) if spec.dtype.is_floating else rng.integers(2, size=shape)
    return values.astype(spec.dtype.as_numpy_dtype)
