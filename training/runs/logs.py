"""A run's live output: the progress bar, `metrics.jsonl` and TensorBoard."""

import json
import sys
from collections.abc import Sequence
from typing import Any

from tqdm import tqdm

from serving.common.cli import note
from training.common.writing import write_text, writing_to
from training.runs.config import RunConfig
from training.runs.events import Events
from training.runs.run_folder import RunFolder


class Logs:
    """Shows and stores the lessons' records. Off a terminal, a line a lesson replaces the bar.

    The files start again from `history`, which drops what a killed run logged after its
    last checkpoint.
    """

    def __init__(
        self,
        folder: RunFolder,
        config: RunConfig,
        metric: str,
        history: Sequence[dict[str, Any]],
        step: int,
    ) -> None:
        self._folder, self._metric = folder, metric
        write_text(folder.metrics, "".join(json.dumps(record) + "\n" for record in history))
        self._events = Events(folder.tensorboard)
        for record in history:
            self._events.add(record)
        self._bar = tqdm(
            total=config.steps,
            initial=step,
            unit="step",
            file=sys.stderr,
            disable=None,
            dynamic_ncols=True,
        )

    def reach(self, step: int) -> None:
        self._bar.update(step - self._bar.n)

    def lesson(self, record: dict[str, Any]) -> None:
        metrics = self._folder.metrics
        with writing_to(metrics), metrics.open("a", encoding="utf-8") as file:
            file.write(json.dumps(record) + "\n")
        self._events.add(record)
        score = record[f"val_{self._metric}"]
        summary = f"loss {record['train_loss']:.3f}, val {self._metric} {score:.3f}"
        if self._bar.disable:
            note(f"step {record['step']}, {record['seconds']:.0f} s: {summary}")
        else:
            self._bar.set_postfix_str(summary)

    def close(self) -> None:
        self._bar.close()
