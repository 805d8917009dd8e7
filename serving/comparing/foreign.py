"""An ONNX file from elsewhere, such as PyTorch, with the layout of its inputs stated."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from serving.common.errors import UserError
from serving.formats.fitting import fit_panels
from serving.formats.gap import gap_last
from serving.formats.puzzle import Puzzle
from serving.runtimes import onnx_session
from serving.scorer import Result

EXAMPLE = "pixels=0..1 axes=bphw side=80"
_NUMBER = r"-?[0-9]*\.?[0-9]+"
#: Each setting's pattern, and what to say if it does not fit.
_SETTINGS = {
    "pixels": (rf"{_NUMBER}\.\.{_NUMBER}", "the values of black and white, such as 0..1"),
    "axes": ("[bpchw]{3,5}", "the order of batch, panels, colours, height and width, as bpchw"),
    "side": ("[1-9][0-9]{0,2}", "the pixels along a side of a panel"),
    "inputs": ("[^,]+,[^,]+", "the names of the context's input and the candidates', with a comma"),
    "output": (".+", "the name of the output that scores the candidates"),
}
_TYPES = {"tensor(float)": "float32", "tensor(double)": "float64", "tensor(float16)": "float16"}
_TYPES |= {f"tensor({name})": name for name in ("uint8", "int32", "int64")}


def _parse_layout(text: str) -> dict[str, str]:
    """Reads what a graph does not say of itself. `_SETTINGS` explains each part."""
    layout = {"axes": "bphw"} | dict(word.partition("=")[::2] for word in text.split())
    for key, value in layout.items():
        if key not in _SETTINGS:
            raise UserError(f"--input-layout: knows no {key!r}; use {', '.join(_SETTINGS)}")
        if not re.fullmatch(_SETTINGS[key][0], value):
            raise UserError(f"--input-layout: {key} is {value!r}; give {_SETTINGS[key][1]}")
    # A wrong guess at the range would give a poor accuracy, and no error.
    if "pixels" not in layout:
        raise UserError(
            "an ONNX file does not say what black and white are to it; state that, as in "
            '--input-layout "pixels=0..1", or give the folder of a model that was exported here'
        )
    axes = layout["axes"]
    if len(set(axes)) < len(axes) or not set("phw") <= set(axes):
        raise UserError(f"--input-layout: axes is {axes!r}; give p, h and w, and none twice")
    return layout


class ForeignModel:
    """Takes all the panels in one input, or the context and the candidates in two."""

    def __init__(self, path: Path, layout: str, threads: int | None = None) -> None:
        self._path, self._session = path, onnx_session(path, threads)
        stated = _parse_layout(layout)
        self._black, self._white = map(float, stated["pixels"].split("..", 1))
        self._axes = stated["axes"]
        self._inputs = self._ordered_inputs(stated.get("inputs"))
        outputs = [output.name for output in self._session.get_outputs()]
        self._output = stated.get("output", outputs[0])
        if self._output not in outputs or (len(outputs) > 1 and "output" not in stated):
            raise self._unfit(f"has the outputs {', '.join(outputs)}", "output=NAME")
        # The length of each axis that the graph fixes.
        axes = zip(self._axes, self._inputs[0].shape, strict=True)
        self._fixed = {axis: length for axis, length in axes if isinstance(length, int)}
        self._side = int(stated.get("side", self._fixed.get("h", 0)))
        if not self._side:
            raise self._unfit("takes panels of any size", "side=PIXELS")

    def score_puzzle(self, puzzle: Puzzle) -> Result:
        colour, count = self._fixed.get("c") == 3, len(puzzle.context)
        panels = fit_panels(gap_last(puzzle).panels, self._side, colour)
        parts = [panels] if len(self._inputs) == 1 else [panels[:count], panels[count:]]
        feed = {
            tensor.name: self._arranged(part, tensor, puzzle.source)
            for tensor, part in zip(self._inputs, parts, strict=True)
        }
        try:
            (output,) = self._session.run([self._output], feed)
        except Exception as error:  # ONNX Runtime's errors have no base class of their own.
            cause = " ".join(str(error).split())[-200:]
            raise UserError(f"{puzzle.source}: {self._path} failed on it ({cause})") from error
        scores = np.asarray(output, np.float32).ravel()
        expected = self._fixed.get("b", 1) * len(puzzle.candidates)
        if len(scores) != expected or np.isnan(scores).any():
            raise UserError(
                f"{puzzle.source}: {self._path} gives '{self._output}' of shape "
                f"{np.shape(output)}; expected a number, not NaN, for each of the "
                f"{len(puzzle.candidates)} candidates"
            )
        scores = scores[: len(puzzle.candidates)]
        answer = int(scores.argmax())
        return Result(answer, _probabilities(scores), scores).of(puzzle, self._path.name)

    def _ordered_inputs(self, stated: str | None) -> list[Any]:
        tensors = {tensor.name: tensor for tensor in self._session.get_inputs()}
        names = list(tensors) if len(tensors) == 1 else ["context", "candidates"]
        names = stated.split(",") if stated else names
        if sorted(names) != sorted(tensors):
            raise self._unfit(f"has the inputs {', '.join(tensors)}", "inputs=CONTEXT,CANDIDATES")
        for tensor in tensors.values():
            if len(tensor.shape) != len(self._axes):
                raise self._unfit(f"takes '{tensor.name}' of shape {tensor.shape}", "axes=ORDER")
            if tensor.type not in _TYPES:
                raise UserError(f"{self._path}: takes {tensor.type}; export it for float32")
        return [tensors[name] for name in names]

    def _arranged(self, panels: np.ndarray, tensor: Any, source: str) -> np.ndarray:
        """Turns uint8 `(panels, side, side)`, or the same in RGB, into one input."""
        values = self._black + (self._white - self._black) * (panels / 255)
        if "int" in tensor.type:
            values = np.rint(values)
        values = values.reshape(1, len(panels), self._side, self._side, -1)  # b, p, h, w, c
        # A graph that was traced with a fixed batch gets the same puzzle in every place.
        values = values.repeat(self._fixed.get("b", 1), axis=0)
        # This orders the axes, and drops the batch or the colours if the layout has none.
        values = np.einsum(f"bphwc->{self._axes}", values)
        lengths = zip(tensor.shape, values.shape, strict=True)
        if any(isinstance(fixed, int) and fixed != length for fixed, length in lengths):
            raise UserError(
                f"{source}: makes '{tensor.name}' of shape {list(values.shape)}, but {self._path} "
                f"takes {tensor.shape}; check --input-layout, or leave the puzzle out"
            )
        return np.ascontiguousarray(values, _TYPES[tensor.type])

    def _unfit(self, fact: str, setting: str) -> UserError:
        return UserError(f"{self._path}: {fact}; state {setting} in --input-layout")


def _probabilities(scores: np.ndarray) -> np.ndarray:
    """Takes scores for logits, unless they are probabilities already."""
    if scores.min() >= 0 and abs(scores.sum() - 1) < 1e-3:
        return scores
    exponentials = np.exp(scores - scores.max())
    return exponentials / exponentials.sum()
