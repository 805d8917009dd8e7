"""One loaded version of a model."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from serving import model_folder
from serving.common.errors import UserError
from serving.http.signature import Signature
from serving.intake import Intake
from serving.runtimes import Outputs, in_pieces, load_onnx
from serving.scorer import read_outputs

#: The most puzzles that run at once. More would gain nothing, and leave the processor's cache.
BATCH = 4


class Model:
    """Verifies, loads and warms a version folder. A folder that fails any step raises.

    Attributes:
        intake: The puzzles that it takes; None if it is no solver.
        signature: Its tensors, as requests may send them.
    """

    def __init__(self, name: str, version: int, folder: Path, provider: str) -> None:
        self.name, self.version = name, version
        self.card = card = model_folder.read_card(folder)
        self.intake = Intake.of(card, name) if card["kind"] == "puzzle" else None
        inputs = card["inputs"]
        if self.intake and self.intake.any_size:
            inputs = {key: _of_any_size(spec) for key, spec in inputs.items()}
        self.signature = Signature(name, version, inputs, card["outputs"])
        self._runtime = load_onnx(folder, card, threads=1, provider=provider)
        self._warm()

    @property
    def is_puzzle(self) -> bool:
        return self.intake is not None

    def run(self, inputs: Mapping[str, np.ndarray]) -> Outputs:
        if self.is_puzzle and len(inputs["context"]) > BATCH:
            return in_pieces(self._runtime, inputs)
        return self._runtime(inputs)

    def _warm(self) -> None:
        for inputs in self._samples():
            outputs = self.run(inputs)
            if set(outputs) != set(self.signature.outputs):
                raise UserError("its outputs are not those of its card; export it again")
            if self.is_puzzle:
                if not np.isfinite(outputs["probabilities"]).all():
                    raise UserError("its probabilities are not finite; train or export it again")
                read_outputs(self.card, inputs, outputs)

    def _samples(self) -> Iterator[dict[str, np.ndarray]]:
        """Yields inputs for the graph: for a solver, a batch of each kind of matrix it takes."""
        inputs = {
            name: np.ones([size or 2 for size in spec["shape"]], spec["dtype"])
            for name, spec in self.card["inputs"].items()
        }
        if self.intake is None:
            yield inputs
            return
        puzzles, _, *panel = inputs["context"].shape
        for count in self.intake.context_panels:
            yield {**inputs, "context": np.ones((puzzles, count, *panel), np.uint8)}


def _of_any_size(spec: dict[str, Any]) -> dict[str, Any]:
    """Frees a panel's height and width, since the server resizes panels for such a solver."""
    puzzles, panels, _, _, *colours = spec["shape"]
    return {**spec, "shape": [puzzles, panels, None, None, *colours]}
