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
from serving.runtimes import Runtime, load_runtime
from training.common.precision import own_classes, turn_off_cudnn
from training.data.pgm import PgmGenerator, draw
from training.export.signature import Signature

Arrays = dict[str, np.ndarray]

#: Absolute for outputs up to 1, and relative to the largest output beyond, since float32's
#: rounding is.
TOLERANCE = 1e-4
#: On a few inputs it may be this many times more: a model that standardises nearly equal numbers
#: magnifies their rounding. A wrong conversion is far off, or off on most inputs.
_RARELY = 50
#: A probability inherits the rounding of its logit, and so counts as an output of this size.
_USUAL_LOGIT = 10
#: The batch size, and the size of every other free axis, such as the candidates'.
SIZES = ((1, 8), (3, 8), (2, 1), (5, 3), (2, 11))


class Parity:
    """Holds the model's outputs on a few inputs, for its files to be compared with.

    It runs on the processor wherever the model was trained, since `TOLERANCE` holds there.

    Attributes:
        cases: Each input on which the model works, with its outputs.
        fault: Why the model itself is unfit to be served, if it is.
    """

    def __init__(self, signature: Signature) -> None:
        self.signature = signature
        self.cases: list[tuple[Arrays, Arrays]] = []
        self.fault: Exception | None = None
        for inputs in _probes(signature):
            try:
                expected = self._call(signature.model, inputs)
            except UserError:
                raise
            except Exception as error:  # a user's layer can fail in any way
                self.fault = error
                continue
            if all(np.isfinite(value).all() for value in expected.values()):
                self.cases.append((inputs, expected))
            else:
                self.fault = UserError(f"it gives NaN or infinite outputs on {_shapes(inputs)}")

    def largest_difference(self, runtime: str, folder: Path) -> float:
        """Loads a file as its users will. Raises if it differs by more than rounding."""
        with tf.device("/CPU:0"):
            run = self._load(runtime, folder)
            gaps = [_gaps(run(inputs), expected) for inputs, expected in self.cases]
        for name in gaps[0] if gaps else ():
            sizes, in_tolerances = np.transpose([x[name] for x in gaps])
            if not (np.median(in_tolerances) <= 1 and in_tolerances.max() <= _RARELY):
                worst = in_tolerances.argmax()
                shapes = _shapes(self.cases[worst][0])
                raise UserError(
                    f"'{name}' differs from the model's by {sizes[worst]:.2g} on {shapes}"
                )
        return max((size for x in gaps for size, _ in x.values()), default=0.0)

    def _load(self, runtime: str, folder: Path) -> Runtime:
        if runtime != "keras":
            return load_runtime(runtime, folder, model_folder.read_card(folder))
        classes, file = own_classes(self.signature.model), folder / model_folder.KERAS_FILE
        return partial(self._call, keras.saving.load_model(file, classes, compile=False))

    def _call(self, model: keras.Model, inputs: Arrays) -> Arrays:
        with tf.device("/CPU:0"), turn_off_cudnn(model):
            outputs = self.signature.call(model, inputs)
        return {name: np.asarray(x) for name, x in outputs.items()}


def _gaps(outputs: Arrays, expected: Arrays) -> dict[str, tuple[float, float]]:
    """Returns each output's largest difference: as it is, and as a multiple of the tolerance."""
    gaps = {}
    for name in expected:
        found, value = (np.asarray(x[name], np.float64) for x in (outputs, expected))
        gap = float(np.abs(found - value).max() if found.shape == value.shape else np.inf)
        least = _USUAL_LOGIT if name.endswith("probabilities") else 1
        gaps[name] = gap, gap / (TOLERANCE * max(least, np.abs(value).max()))
    return gaps


def _shapes(inputs: Arrays) -> dict[str, tuple[int, ...]]:
    return {name: value.shape for name, value in inputs.items()}


def _probes(signature: Signature) -> Iterator[Arrays]:
    """Yields inputs in all `SIZES`. A solver's contexts take each of its lengths in turn."""
    rng, solver = np.random.default_rng(0), bool(signature.intake)
    context_lengths = cycle(signature.intake.get("context_panels", ()))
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
