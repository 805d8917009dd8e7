"""`python -m benchmarks.scoring`: `raven` against the peer's forward pass, and against int8.

The peer is the Scattering Compositional Learner at 80 px: `pip install ".[benchmark]"`. It
gets its panels ready shrunk and scaled, while ours is timed from uint8 to the explanation.
"""

import argparse
import statistics
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from scattering_compositional_learner import ScatteringCompositionalLearner

from benchmarks.targets import report
from benchmarks.timing import median_seconds
from serving import Scorer, model_folder
from serving.common.cores import cores
from training.data.generated import open_generated


def in_int8(model: str, folder: Path, threads: int) -> Scorer:
    """Quantises the products with weights, and their inputs on the fly."""
    source = model_folder.find(model)
    quantize_dynamic(
        source / model_folder.ONNX_FILE,
        folder / model_folder.ONNX_FILE,
        per_channel=True,
        weight_type=QuantType.QInt8,
    )
    model_folder.write_card(folder, model_folder.read_card(source))
    return Scorer.load(folder, threads=threads)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="raven")
    parser.add_argument("--threads", type=int, default=cores())
    flags = parser.parse_args()
    torch.set_num_threads(flags.threads)
    peer = torch.inference_mode()(ScatteringCompositionalLearner(image_size=80).eval())
    with tempfile.TemporaryDirectory() as folder:
        scorers = {
            "float32": Scorer.load(flags.model, threads=flags.threads),
            "int8": in_int8(flags.model, Path(folder), flags.threads),
        }
    batch = open_generated("raven").take("val", range(2100))
    gains = {}
    for size, rounds in ((1, 40), (32, 3)):
        inputs = [batch.inputs[name][:size] for name in ("context", "candidates")]
        panels = torch.from_numpy(np.concatenate(inputs, axis=1)) / 255
        cases = {"peer": partial(peer, torch.nn.functional.avg_pool2d(panels, 2))}
        cases |= {name: partial(scorer.score, *inputs) for name, scorer in scorers.items()}
        # Each runs in spells, since an idle thread pool spins for a while and slows the next.
        spells = [
            {name: median_seconds({name: case}, rounds)[name] for name, case in cases.items()}
            for _ in range(3)
        ]
        seconds = {name: statistics.median(spell[name] for spell in spells) for name in cases}
        for name, each in seconds.items():
            print(f"batch {size}, {name}: {each * 1e3:.1f} ms, {seconds['peer'] / each:.1f} x")
        gains[str(size)] = seconds["peer"] / seconds["float32"]
    for name, scorer in scorers.items():
        right = scorer.score(**batch.inputs).answer == batch.labels["answers"]
        print(f"{name}: {np.mean(right):.2%} of {len(batch.membership)} validation puzzles")
    report("scoring", gains)


if __name__ == "__main__":
    main()
