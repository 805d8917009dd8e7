"""`python -m benchmarks.race FILES`: who first reaches 70% on FILES, from answers alone.

`latent` and then the peer (`pip install ".[benchmark]"`) train from scratch on the same
generated I-RAVEN batches, on all cores, in bfloat16 if the processor has it. The clock counts
making batches and training, but not testing. The peer gets five times our time.
"""

import argparse
import itertools
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scattering_compositional_learner import ScatteringCompositionalLearner

from benchmarks.targets import TARGETS
from serving.formats import read_puzzles
from training.commands.puzzle_command import plan_request
from training.commands.request import Request
from training.common import backend
from training.data.generated import open_generated
from training.data.source import Batch, puzzle_batch
from training.settings import Settings
from training.solvers.recipes import RECIPES

GOAL, HANDICAP, BATCH = 0.7, 5, 16

#: What trains on a batch, and what returns a batch's logits.
Runner = tuple[Callable[[Batch], object], Callable[[Batch], np.ndarray]]


def ours(task: Any, settings: Settings, bfloat16: bool, seed: int) -> Runner:
    from training.loop.examples import Arrays
    from training.loop.rig import Rig
    from training.loop.state import model_values
    from training.runs.weights import assign

    settings = replace(settings, precision="bfloat16" if bfloat16 else "float32")
    planned = plan_request("raven", Request(batch_size=BATCH, seed=seed))
    config = replace(planned.config, settings=settings)
    rig = Rig(task, config, most_steps=1)

    def train(batch: Batch) -> None:
        rig.train(rig.step.place_stack([Arrays.of(batch)], 1), settings.learning_rate)

    def logits(batch: Batch) -> np.ndarray:
        assign(rig.model.variables, model_values(rig.model, rig.step.get_state()))
        return np.asarray(rig.model.predict_on_batch(batch.inputs), np.float32)

    return train, logits


def peer(learning_rate: float, bfloat16: bool, seed: int) -> Runner:
    torch.manual_seed(seed)
    model = ScatteringCompositionalLearner(image_size=80)
    optimizer = torch.optim.Adam(model.parameters(), learning_rate)

    def forward(batch: Batch, training: bool) -> torch.Tensor:
        panels = torch.from_numpy(np.concatenate(list(batch.inputs.values()), axis=1)) / 255
        with torch.autocast("cpu", enabled=bfloat16), torch.set_grad_enabled(training):
            return model.train(training)(torch.nn.functional.avg_pool2d(panels, 2)).float()

    def train(batch: Batch) -> None:
        optimizer.zero_grad()
        answers = torch.from_numpy(batch.labels["answers"]).long()
        torch.nn.functional.cross_entropy(forward(batch, True), answers).backward()
        optimizer.step()

    return train, lambda batch: forward(batch, False).numpy()


def race(
    name: str, runner: Runner, task: Any, tests: list[Batch], seed: int, lap: float, laps: int
) -> float:
    """Tests after every `lap` seconds. Returns the time to the goal, or infinity."""
    from training.common.threads import map_ahead
    from training.loop.batches import training_batch

    train, logits = runner
    mixture = np.full(len(task.categories), 1 / len(task.categories))
    batches = map_ahead(
        lambda i: training_batch(task, mixture, BATCH, seed, i), itertools.count(), threads=1
    )
    seconds, seen = 0.0, 0
    for done in range(1, laps + 1):
        while seconds < done * lap:
            started = time.perf_counter()
            train(next(batches))
            seconds, seen = seconds + time.perf_counter() - started, seen + BATCH
        right = np.concatenate([logits(x).argmax(axis=1) == x.labels["answers"] for x in tests])
        print(f"{name}: {right.mean():.1%} after {seconds:.0f} s and {seen} puzzles", flush=True)
        if right.mean() >= GOAL:
            return seconds
    return np.inf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--peer-rate", type=float, default=2e-3, help="the peer's rate, for Adam")
    flags = parser.parse_args()
    backend.start()
    from training.loop.devices import cpu_has_bfloat16
    from training.tasks.puzzles import PuzzleTask

    puzzles, tests = list(read_puzzles(flags.files)), []
    for part in np.array_split(np.array(puzzles), max(1, len(puzzles) // 20)):
        panels = np.array([np.concatenate([x.context, x.candidates]) for x in part])
        tests.append(puzzle_batch(panels, {"answers": [x.answer for x in part]}, [[]] * len(part)))
    settings, bfloat16 = Settings(**RECIPES["latent", "compact"].settings), cpu_has_bfloat16()
    task = PuzzleTask(open_generated("raven"), "latent", "compact", "answers", settings, "raven")
    course = (task, tests, flags.seed)
    mine = race("latent", ours(task, settings, bfloat16, flags.seed), *course, lap=10, laps=60)
    ratio, text = 0.0, "never"
    if np.isfinite(mine):
        runner = peer(flags.peer_rate, bfloat16, flags.seed)
        ratio = race("peer", runner, *course, lap=mine, laps=HANDICAP) / mine
        text = f"{ratio:.1f} x" if np.isfinite(ratio) else f"over {HANDICAP} x"
    print(TARGETS["race"]["sooner"].row(ratio, text))


if __name__ == "__main__":
    main()
