"""Writes a run's curves for TensorBoard."""

import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.plugins.scalar.summary_v2 import scalar_pb
from tensorboard.summary.writer.record_writer import RecordWriter

from training.common.writing import writing_to


class Events:
    """Starts a folder's events afresh.

    TensorBoard's own writer works in a thread, where a full disk ends in a traceback.
    """

    def __init__(self, folder: Path) -> None:
        now = time.time()
        self._path = folder / f"events.out.tfevents.{now:.6f}"
        with writing_to(folder):
            folder.mkdir(exist_ok=True)
            for old in folder.glob("events.out.tfevents.*"):
                old.unlink()
        self._append([Event(wall_time=now, file_version="brain.Event:2")])

    def add(self, record: Mapping[str, Any]) -> None:
        """Adds a lesson's numbers, those by category too."""
        scalars = {}
        for key, value in record.items():
            if isinstance(value, float):
                scalars[key] = value
            elif isinstance(value, dict):
                scalars |= {f"{key}/{name.replace(' ', '_')}": x for name, x in value.items()}
        self._append(
            Event(wall_time=time.time(), step=record["step"], summary=scalar_pb(tag, value))
            for tag, value in scalars.items()
        )

    def _append(self, events: Iterable[Event]) -> None:
        with writing_to(self._path), self._path.open("ab") as file:
            for event in events:
                RecordWriter(file).write(event.SerializeToString())
