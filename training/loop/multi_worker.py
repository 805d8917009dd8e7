"""A team of processes that talk through `MultiWorkerMirroredStrategy`'s collective operations."""

import io
import json
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import Any

import numpy as np
import tensorflow as tf

from serving.common.cli import note
from serving.common.errors import UserError
from training.common.backend import handle_signals
from training.loop.team import T, Team, read_cluster

#: How TensorFlow ends a collective operation once a worker's connection or heartbeat stops.
_LOST = (
    tf.errors.UnavailableError,
    tf.errors.DeadlineExceededError,
    tf.errors.AbortedError,
    tf.errors.CancelledError,
)


class Workers(Team):
    """Sends everything as a sum, to which the other workers add zeros."""

    def __init__(self, index: int, size: int, strategy: tf.distribute.Strategy) -> None:
        super().__init__(index, size)
        self.strategy = strategy
        self._sum = tf.function(self._sum_all, autograph=False)

    def from_chief(self, make: Callable[[], T]) -> T:
        if not self.chief:
            message = _unpack(self._broadcast(b""))
            if "error" in message:
                self._wait_for_all()
                raise UserError(f"on the chief: {message['error']}")
            return message["value"]
        try:
            value = make()
        except UserError as error:
            self._broadcast(_pack({"error": str(error)}))
            self._wait_for_all()
            raise
        self._broadcast(_pack({"value": value}))
        return value

    def join(self, *parts: np.ndarray) -> Sequence[np.ndarray]:
        table = np.zeros((self.size, sum(part.size for part in parts)))
        table[self.index] = np.concatenate([part.ravel() for part in parts])
        ends = np.cumsum([part.size for part in parts])
        blocks = np.split(self._sum(table).numpy(), ends[:-1], axis=1)
        return [
            block.reshape(-1, *part.shape[1:]).astype(part.dtype)
            for block, part in zip(blocks, parts, strict=True)
        ]

    @contextmanager
    def watching(self) -> Iterator[None]:
        try:
            yield
        except _LOST as error:
            raise UserError(
                "another worker has stopped or cannot be reached, and the chief's last checkpoint "
                "is kept; see that worker's messages, then start all workers again to resume"
            ) from error

    def _wait_for_all(self) -> None:
        """Keeps the chief from exiting before the others have received its last message."""
        with suppress(*_LOST):
            self._sum(np.zeros(1, np.int64))

    def _broadcast(self, data: bytes) -> bytes:
        length = int(self._sum(np.array([len(data)], np.int64))[0])
        # Each shape is traced and kept, so sizes go in powers of two.
        padded = data.ljust(1 << max(12, length.bit_length()), b"\0")
        return self._sum(np.frombuffer(padded, np.int64)).numpy().tobytes()[:length]

    def _sum_all(self, array: tf.Tensor) -> tf.Tensor:
        own_replicas = self.strategy.num_replicas_in_sync // self.size

        def on_replica() -> tf.Tensor:
            context = tf.distribute.get_replica_context()
            first = tf.equal(context.replica_id_in_sync_group % own_replicas, 0)
            return context.all_reduce("SUM", tf.where(first, array, tf.zeros_like(array)))

        return self.strategy.experimental_local_results(self.strategy.run(on_replica))[0]


@cache
def connect() -> Workers:
    """Waits for the workers in `TF_CONFIG`. It must come before TensorFlow's first operation."""
    addresses, address = read_cluster()
    index = addresses.index(address)
    note(f"Worker {index} of {len(addresses)}, at {address}, waits for the others")
    options = communication_options(gpu=bool(tf.config.list_physical_devices("GPU")))
    try:
        with ExitStack() as stack:
            # Ctrl-C has to end a wait in native code, where Python's handler would never run.
            handle_signals(stack, signal.SIG_DFL, signal.SIGINT)
            strategy = tf.distribute.MultiWorkerMirroredStrategy(communication_options=options)
            return Workers(index, len(addresses), strategy)
    except tf.errors.OpError as error:
        cause = error.message.strip().partition("\n")[0]
        raise UserError(
            f"TF_CONFIG: {address} cannot join the others ({cause}); "
            "check the addresses, end any earlier workers, and start all again"
        ) from error


def communication_options(gpu: bool) -> tf.distribute.experimental.CommunicationOptions:
    """Asks for NVIDIA's NCCL between GPUs. Unasked, TensorFlow would send a ring over gRPC."""
    kinds = tf.distribute.experimental.CommunicationImplementation
    return tf.distribute.experimental.CommunicationOptions(
        implementation=kinds.NCCL if gpu else kinds.RING
    )


def _pack(message: dict[str, Any]) -> bytes:
    """Writes a line of JSON, and after it the arrays that it has marks for."""
    arrays = io.BytesIO()

    def mark(array: np.ndarray) -> dict[str, int]:
        start = arrays.tell()
        np.save(arrays, array, allow_pickle=False)
        return {"__array__": start}

    return json.dumps(message, default=mark).encode() + b"\n" + arrays.getvalue()


def _unpack(data: bytes) -> dict[str, Any]:
    line, _, rest = data.partition(b"\n")
    arrays = io.BytesIO(rest)

    def unmark(value: dict[str, Any]) -> Any:
        if "__array__" not in value:
            return value
        arrays.seek(value["__array__"])
        return np.load(arrays, allow_pickle=False)

    return json.loads(line, object_hook=unmark)
