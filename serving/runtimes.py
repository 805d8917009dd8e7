"""The engines that run an exported model, behind one calling convention."""

from collections.abc import Callable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from serving import model_folder
from serving.common.cores import cores
from serving.common.errors import UserError
from serving.common.quiet import load_tensorflow

Outputs = dict[str, np.ndarray]
#: Takes the model's inputs by name, and returns its outputs by name.
Runtime = Callable[[Mapping[str, np.ndarray]], Outputs]

RUNTIMES = ("onnx", "tensorflow")
PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}
#: The most puzzles that run at once. More would gain nothing, and leave the processor's cache.
BATCH = 4


def in_batches(runtime: Runtime, inputs: Mapping[str, np.ndarray]) -> Outputs:
    """Runs any number of puzzles."""
    if len(inputs["context"]) <= BATCH:
        return runtime(inputs)
    starts = range(0, len(inputs["context"]), BATCH)
    pieces = [runtime({name: x[i : i + BATCH] for name, x in inputs.items()}) for i in starts]
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}


def check_provider(provider: str) -> None:
    import onnxruntime

    if PROVIDERS[provider] not in onnxruntime.get_available_providers():
        raise UserError(
            f"ONNX Runtime has no {provider} provider; in an environment without TensorFlow, run: "
            'pip uninstall onnxruntime && pip install "onnxruntime-gpu[cuda,cudnn]"'
        )


def onnx_session(
    path: Path, threads: int | None, provider: str = "cpu", optimise: bool = True
) -> Any:
    """Loads any ONNX file. To `optimise` its graph takes longer than a few puzzles do."""
    import onnxruntime

    if not path.is_file():
        raise UserError(f"{path}: no such file; check the path")
    options = onnxruntime.SessionOptions()
    # Left to itself, it counts the host's cores and pins threads to them, allowed or not.
    options.intra_op_num_threads = threads or cores()
    if not optimise:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    if provider == "cuda":
        onnxruntime.preload_dlls()  # finds the CUDA that pip has installed
    try:
        session = onnxruntime.InferenceSession(path, options, providers=[PROVIDERS[provider]])
    except Exception as error:  # ONNX Runtime's errors have no base class of their own.
        cause = " ".join(str(error).split())[-200:]
        raise UserError(f"{path}: cannot be loaded ({cause}); export it again") from error
    if PROVIDERS[provider] not in session.get_providers():
        raise UserError(f"the {provider} provider did not start; check its driver and libraries")
    return session


def load_onnx(folder: Path, card: dict[str, Any], threads: int | None, **options: Any) -> Runtime:
    model_folder.verify(folder, card, [model_folder.ONNX_FILE])
    session = onnx_session(folder / model_folder.ONNX_FILE, threads, **options)
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(names, dict(inputs)), strict=True))


def load_runtime(
    name: str, folder: Path, card: dict[str, Any], threads: int | None = None, optimise: bool = True
) -> Runtime:
    """Verifies the files that runtime `name` needs, and loads them."""
    if name not in RUNTIMES:
        raise UserError(f"unknown runtime {name!r}; choose from {', '.join(RUNTIMES)}")
    if name == "onnx":
        return load_onnx(folder, card, threads, optimise=optimise)
    if threads:
        raise UserError("TensorFlow's threads are the whole process's; set TF_NUM_INTRAOP_THREADS")
    model_folder.verify(folder, card, ["saved_model.pb", "variables/"])
    tf = load_tensorflow()
    with TemporaryDirectory() as scratch:
        # TensorFlow reads a path as a pattern, and so finds nothing in a folder such as `a[1]`.
        plain_name = Path(scratch, "export")
        plain_name.symlink_to(folder.resolve(), target_is_directory=True)
        loaded = tf.saved_model.load(str(plain_name))

    def run(inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        tensors = {name: tf.constant(value) for name, value in inputs.items()}
        outputs = loaded.signatures["serving_default"](**tensors)
        return {name: value.numpy() for name, value in outputs.items()}

    return run
