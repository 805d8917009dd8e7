"""One loaded version of a model, and what it accepts."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from serving import model_folder
from serving.common.errors import UserError
from serving.formats.puzzle import MAX_CANDIDATES
from serving.runtimes import Outputs, in_pieces, load_onnx
from serving.scorer import read_outputs

MAX_PUZZLES = 128


class Model:
    """Verifies, loads and warms a version folder. A folder that fails any step raises.

    Attributes:
        inputs: Each input's `dtype` and `shape`, as the card gives them; None is any size.
        outputs: Likewise.
    """

    def __init__(self, name: str, version: int, folder: Path, provider: str) -> None:
        self.name, self.version = name, version
        self.card = model_folder.read_card(folder)
        self.inputs: dict[str, Any] = self.card["inputs"]
        self.outputs: dict[str, Any] = self.card["outputs"]
        self.is_puzzle = self.card["kind"] == "puzzle"
        if model_folder.ONNX_FILE not in self.card["files"]:
            raise UserError(f"the card has no hash of {model_folder.ONNX_FILE}; export it again")
        self._runtime = load_onnx(folder, self.card, threads=1, provider=provider)
        self._warm()

    def check_names(self, names: Collection[str]) -> None:
        if sorted(names) != sorted(self.inputs):
            raise UserError(f"expected the inputs {list(self.inputs)}, but got {list(names)[:8]}")

    def check(self, inputs: Mapping[str, np.ndarray]) -> None:
        """Refuses inputs that the model cannot run, so that they never reach a batch."""
        self.check_names(inputs)
        for name, tensor in inputs.items():
            shape = [size or -1 for size in self.inputs[name]["shape"]]
            fits = (want in (-1, got) for want, got in zip(shape, tensor.shape, strict=True))
            if tensor.ndim != len(shape) or not tensor.size or not all(fits):
                raise UserError(
                    f"input '{name}' has shape {list(tensor.shape)}; expected {shape}, "
                    "where -1 is any size from 1"
                )
        if self.is_puzzle:
            puzzles, (others, count) = len(inputs["context"]), inputs["candidates"].shape[:2]
            if puzzles != others:
                raise UserError(f"got {puzzles} contexts but {others} sets of candidates")
            if puzzles > MAX_PUZZLES:
                raise UserError(f"got {puzzles} puzzles; send at most {MAX_PUZZLES} a request")
            if count > MAX_CANDIDATES:
                raise UserError(f"got {count} candidates; send at most {MAX_CANDIDATES}")

    def run(self, inputs: Mapping[str, np.ndarray]) -> Outputs:
        return in_pieces(self._runtime, inputs) if self.is_puzzle else self._runtime(inputs)

    def _warm(self) -> None:
        inputs = {
            name: np.ones([size or 2 for size in spec["shape"]], spec["dtype"])
            for name, spec in self.inputs.items()
        }
        outputs = self.run(inputs)
        if set(outputs) != set(self.outputs):
            raise UserError("its outputs are not those of its card; export it again")
        if self.is_puzzle:
            if not np.isfinite(outputs["probabilities"]).all():
                raise UserError("its probabilities are not finite; train or export it again")
            read_outputs(self.card, inputs, outputs)
