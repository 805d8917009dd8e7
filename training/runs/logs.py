"""A run's live output: the progress bar, `metrics.jsonl` and TensorBoard."""

import json
import sys
import time
from collections.abc import Iterable, Sequence
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.plugins.scalar.summary_v2 import scalar_pb
from tensorboard.summary.writer.record_writer import RecordWriter
from tqdm import tqdm

from serving.common.cli import note
from training.common.writing import write_text, writing_to
from training.runs.config import RunConfig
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
        with writing_to(folder.tensorboard):
            folder.tensorboard.mkdir(exist_ok=True)
            for old in folder.tensorboard.glob("events.out.tfevents.*"):
                old.unlink()
        self._events = folder.tensorboard / f"events.out.tfevents.{time.time():.6f}"
        self._write_events([Event(wall_time=time.time(), file_version="brain.Event:2")])
        for record in history:
            self._add_scalars(record)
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
        self._add_scalars(record)
        score = record[f"val_{self._metric}"]
        summary = f"loss {record['train_loss']:.3f}, val {self._metric} {score:.3f}"
        if self._bar.disable:
            note(f"step {record['step']}, {record['seconds']:.0f} s: {summary}")
        else:
            self._bar.set_postfix_str(summary)

    def close(self) -> None:
        self._bar.close()

    def _add_scalars(self, record: dict[str, Any]) -> None:
        """Adds a lesson's numbers, those by category too."""
        scalars = {}
        for key, value in record.items():
            if isinstance(value, float):
                scalars[key] = value
            elif isinstance(value, dict):
                scalars |= {f"{key}/{name.replace(' ', '_')}": x for name, x in value.items()}
        self._write_events(
            Event(wall_time=time.time(), step=record["step"], summary=scalar_pb(tag, value))
            for tag, value in scalars.items()
        )

    def _write_events(self, events: Iterable[Event]) -> None:
        """TensorBoard's own writer works in a thread, where a full disk ends in a traceback."""
        with writing_to(self._events), self._events.open("ab") as file:
            for event in events:
                RecordWriter(file).write(event.SerializeToString())
