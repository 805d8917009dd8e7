"""`python -m training.detector`: trains the picture reader's detector, and writes it as ONNX."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from serving.common import cli
from serving.formats.pictures.finding.detector import FILE, FORMAT_VERSION, features
from training.common import backend
from training.common.writing import locked, replacing
from training.detector.captures import SIDE, captured, worn
from training.detector.figures import figures, is_halved

_BATCH, _PASSES, _RATE = 16, 3, 1.5e-3
#: From this round on, a fifth of the sheets are the hardest: tables with lines within the panels.
_TABLES_FROM = 30


def _batches(seed: int, turn: int, count: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Draws a round's sheets, and goes through them several times."""
    from training.detector.network import targets

    rng, puzzles = np.random.default_rng([seed, turn]), count // 12
    panels = [figures(seed, turn * puzzles + index) for index in range(puzzles)]
    sheets = [captured(panels[x % puzzles], rng) for x in range(count)]
    if turn >= _TABLES_FROM:
        halved = [x for x in panels if is_halved(x)] or panels
        for index in range(count // 5):
            pool = halved if index % 3 else panels
            sheets[index] = captured(pool[rng.integers(len(pool))], rng, is_table=True)
    pictures, cells = zip(*sheets, strict=True)
    wanted = np.stack([targets(x, SIDE) for x in cells])
    for _ in range(_PASSES):
        for chosen in np.array_split(rng.permutation(count), count // _BATCH):
            yield np.stack([features(worn(pictures[x], rng)) for x in chosen]), wanted[chosen]


def train(folder: Path, rounds: int, sheets: int, seed: int, precision: str) -> Any:
    """Returns the network in float32. It resumes from the last round that `folder` holds."""
    import keras

    from training.detector import network

    keras.utils.set_random_seed(seed)
    model, steps = network.build(precision), sheets // _BATCH * _PASSES
    model.compile(network.Muon(weight_decay=0.1, global_clipnorm=5), network.loss)
    model.optimizer.build(model.trainable_variables)
    if (checkpoint := folder / "last.weights.h5").exists():
        model.load_weights(checkpoint)
    step = int(model.optimizer.iterations)
    for turn in range(step // steps, rounds):
        model.reset_metrics()
        for batch in _batches(seed, turn, sheets):
            step += 1
            share = min(step / 100, 1, 1.5 * (1 - step / (rounds * steps)) + 0.01)
            model.optimizer.learning_rate = _RATE * share
            loss = model.train_on_batch(*batch)
        model.save_weights(partial := folder / "partial.weights.h5")
        partial.replace(checkpoint)
        cli.note(f"round {turn + 1} of {rounds}: loss {loss:.3f}")
    exact = network.build()
    exact.set_weights(model.get_weights())
    return exact


def export(model: Any, path: Path) -> None:
    """Stores the kernels in float16, which halves the file. They are widened as it loads."""
    import onnx
    import tensorflow as tf
    import tf2onnx

    signature = [tf.TensorSpec(model.input_shape, name="features")]
    proto, _ = tf2onnx.convert.from_function(tf.function(model), signature, opset=17)
    for tensor in proto.graph.initializer:
        if len(tensor.dims) == 4:
            name, half = tensor.name, onnx.numpy_helper.to_array(tensor).astype(np.float16)
            tensor.CopyFrom(onnx.numpy_helper.from_array(half, f"{name}/half"))
            widen = onnx.helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
            proto.graph.node.insert(0, widen)
    proto.model_version = FORMAT_VERSION
    with replacing(path) as file:
        file.write(proto.SerializeToString())


def main(argv: Sequence[str] | None = None) -> int:
    parser = cli.Parser("python -m training.detector", "Trains the picture reader's detector.")
    parser.add_argument("--out", type=Path, default=Path("runs/detector"), help="the run's folder")
    parser.add_argument("--rounds", type=cli.integer_from(1), default=30)
    parser.add_argument("--sheets", type=cli.integer_from(_BATCH), default=4000, help="per round")
    parser.add_argument("--seed", type=cli.integer_from(0), default=0)
    parser.add_argument("--precision", choices=("mixed_bfloat16", "float32"), default="float32")
    flags = parser.parse_args(argv)
    backend.start()
    with locked(flags.out):
        model = train(flags.out, flags.rounds, flags.sheets, flags.seed, flags.precision)
        export(model, flags.out / FILE.name)
    print(f"wrote {flags.out / FILE.name}; to use it, copy it over {FILE}")
    return 0


if __name__ == "__main__":
    cli.run(main)
