"""The loaded versions of the models in a folder, kept in step with it."""

import os
from collections.abc import Callable, Mapping
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import numpy as np
from starlette.exceptions import HTTPException

from serving import model_folder
from serving.common import cli
from serving.common.errors import UserError
from serving.formats.fitting import is_coloured
from serving.http.tensors import Signature
from serving.intake import Intake, Shape
from serving.runtimes import Outputs, in_batches, load_onnx
from serving.scorer import read_result

MAX_PUZZLES = 128
NAME_HEADER, VERSION_HEADER = "Model-Name", "Model-Version"
#: Oblong panels are padded to squares before they are resized, to at most so many pixels in all.
_MOST_PIXELS = 2**28


class Model:
    """One version. Its folder is verified, loaded and warmed, and raises if it fails any step.

    Attributes:
        intake: The puzzles that it takes; None if it is no solver.
        signature: Its tensors, as requests may send them.
        headers: Those by which a reply says that this model gave it.
    """

    def __init__(self, name: str, version: int, folder: Path, provider: str) -> None:
        self.name, self.version = name, version
        self.card = card = model_folder.read_card(folder)
        self.intake = Intake.of(card, name) if card["kind"] == "puzzle" else None
        inputs = dict(card["inputs"])
        if self.intake and self.intake.any_size:  # The server resizes panels for such a solver.
            for key, spec in inputs.items():
                puzzles, panels, _, _, *colours = spec["shape"]
                inputs[key] = {**spec, "shape": [puzzles, panels, None, None, *colours]}
        self.signature = Signature(name, version, inputs, card["outputs"])
        self.headers = {NAME_HEADER: quote(name), VERSION_HEADER: str(version)}
        self._runtime = load_onnx(folder, card, threads=1, provider=provider)
        self._warm()

    def run(self, inputs: Mapping[str, np.ndarray]) -> Outputs:
        return in_batches(self._runtime, inputs) if self.intake else self._runtime(inputs)

    def check(self, inputs: dict[str, np.ndarray], advice: Callable[[Shape], str]) -> None:
        """Refuses tensors of the wrong shape, so that they never reach the graph."""
        for name, tensor in inputs.items():
            if not (tensor.size and self._fits(name, tensor)):
                wanted = [size or -1 for size in self.signature.inputs[name]["shape"]]
                raise UserError(
                    f"input '{name}' has shape {list(tensor.shape)}; expected {wanted}, "
                    "where -1 is any size from 1"
                )
        if not self.intake:
            return
        shape, puzzles = Shape.of(**inputs), len(inputs["context"])
        if puzzles > MAX_PUZZLES:
            raise UserError(f"got {puzzles} puzzles; send at most {MAX_PUZZLES} a request")
        self.intake.check(shape, advice)
        if puzzles * (shape.context + shape.candidates) * max(shape.panel) ** 2 > _MOST_PIXELS:
            raise UserError(f"panels of shape {list(shape.panel)} are too long and thin; crop them")

    def _fits(self, name: str, tensor: np.ndarray) -> bool:
        if self.intake:  # Its own check has better words for any batch of panels.
            return tensor.ndim - is_coloured(tensor) == 4
        sizes = zip_longest(self.signature.inputs[name]["shape"], tensor.shape, fillvalue=0)
        return all(found and wanted in (None, found) for wanted, found in sizes)

    def _warm(self) -> None:
        """Runs the graph once, or for a solver, on each kind of matrix that it takes."""
        inputs = {
            name: np.ones([size or 2 for size in spec["shape"]], spec["dtype"])
            for name, spec in self.card["inputs"].items()
        }
        samples = [inputs]
        if self.intake:
            panel = inputs["context"][:, :1]
            samples = [inputs | {"context": panel.repeat(n, 1)} for n in self.intake.context_panels]
        for inputs in samples:
            outputs = self.run(inputs)
            if set(outputs) != set(self.signature.outputs):
                raise UserError("its outputs are not those of its card; export it again")
            if self.intake:
                if not np.isfinite(outputs["probabilities"]).all():
                    raise UserError("its probabilities are not finite; train or export it again")
                read_result(self.card, inputs, outputs)


class Version(NamedTuple):
    """A version folder, as last seen.

    Attributes:
        stamp: Changes when its files do.
        model: What serves under this number, if anything.
        error: Why these files did not load, if they did not.
    """

    stamp: tuple
    model: Model | None
    error: str = ""


class Repository:
    """Serves every version that loads. Requests look names up here, and never touch the disk.

    Args:
        root: A folder of models or runs, or one model, run or version folder.
        provider: Where ONNX Runtime runs the models.
        quiet: Whether to keep what loads and what fails off standard error.

    Attributes:
        models: Each model's versions by number, the newest first. It is replaced, never changed.

    Raises:
        UserError: There are versions, but none loads. An empty folder is waited on.
    """

    def __init__(self, root: Path, provider: str = "cpu", quiet: bool = False) -> None:
        self._folders, self._provider = model_folder.Folders(root), provider
        self._report = (lambda line: None) if quiet else cli.note
        self.models: dict[str, dict[int, Version]] = {}
        failures = [f"{what}: {error}" for what, error in self._load_changes() if error]
        if failures and not self.names():
            raise UserError(f"{root}: {failures[0]}")
        for line in failures:
            self._report(f"warning: {line}")

    def names(self) -> list[str]:
        return [model.name for model in self.newest()]

    def newest(self) -> list[Model]:
        """Returns the newest version that loaded of each model, by name."""
        found = (_newest(versions) for _, versions in sorted(self.models.items()))
        return [model for model in found if model]

    def solvers(self, shape: Shape | None = None) -> list[str]:
        """Names the solvers, or those of them that take this shape."""
        solvers = [(model.name, model.intake) for model in self.newest() if model.intake]
        return [name for name, intake in solvers if not (shape and intake.objection(shape))]

    def advice(self, shape: Shape) -> str:
        """Says what to do with a shape that the chosen solver does not take."""
        if names := self.solvers(shape):
            return f"use the model {' or '.join(names)}"
        return "no served model takes it; serve the shipped model general"

    def versions(self, name: str, version: str | None = None) -> dict[int, Version]:
        """Returns a model's versions, the newest first, or the one that is named.

        `name` may pin the version itself, as `raven:2` does.
        """
        bare, _, pinned = name.rpartition(":")
        if name not in self.models and bare and model_folder.VERSION.fullmatch(pinned):
            if version not in (None, pinned):
                raise UserError(f"{name[:80]} pins a version, and so does {version[:20]}; give one")
            name, version = bare, pinned
        versions = self.models.get(name)
        if not versions:
            raise HTTPException(404, f"no model {name[:80]!r}; there are {self.names()}")
        number = int(version) if version and model_folder.VERSION.fullmatch(version) else None
        # Some clients say 0 when they mean no version in particular.
        if version is None or (number == 0 and 0 not in versions):
            return versions
        if number not in versions:
            raise HTTPException(404, f"{name} has no version {version[:20]!r}: {list(versions)}")
        return {number: versions[number]}

    def get(self, name: str, version: str | None = None) -> Model:
        """Returns the named version, or else the newest that loaded."""
        found = self.versions(name, version)
        if model := _newest(found):
            return model
        raise HTTPException(404, f"{name} did not load: {next(iter(found.values())).error}")

    def refresh(self) -> None:
        """Loads what is new or changed, then swaps all in at once. Requests keep what they hold."""
        for what, error in self._load_changes():
            self._report(f"warning: {what}: {error}" if error else f"Loaded {what}")

    def _load_changes(self) -> list[tuple[str, str]]:
        """Returns each version that was tried, with its error if it has one."""
        models: dict[str, dict[int, Version]] = {}
        tried = []
        for name, number, folder in self._folders:
            version = self.models.get(name, {}).get(number, Version((), None))
            if version.stamp != (stamp := model_folder.stamp(folder)):
                try:
                    version = Version(stamp, Model(name, number, folder, self._provider))
                except Exception as error:  # a damaged card or graph can fail in any way
                    version = Version(stamp, version.model, _cause(error, folder))
                tried.append((f"{name}, version {number}", version.error))
            models.setdefault(name, {})[number] = version
        for name, versions in self.models.items():
            # A folder may vanish for a moment while it is replaced, so the last one stays.
            if not _newest(models.get(name, {})):
                for number in [n for n, x in versions.items() if x.model][:1]:
                    models.setdefault(name, {})[number] = versions[number]
        self.models = {name: dict(sorted(x.items(), reverse=True)) for name, x in models.items()}
        return tried


def _cause(error: Exception, folder: Path) -> str:
    """Clients see this, so it names no path."""
    cause = str(error) if isinstance(error, UserError) else f"cannot be loaded: {error}"
    return cause.replace(f"{folder}{os.sep}", "").replace(f"{folder}: ", "")


def _newest(versions: dict[int, Version]) -> Model | None:
    return next((version.model for version in versions.values() if version.model), None)
