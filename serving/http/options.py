"""What an operator can choose about the server."""

from dataclasses import dataclass
from pathlib import Path

TOKEN_VARIABLE = "KERAS_RELATIONAL_TOKEN"
LOG_FORMATS = ("off", "text", "json")


@dataclass(frozen=True)
class Options:
    """The flags of `python -m serving serve`, with their defaults worked out.

    Attributes:
        models: A folder of models or runs, or one model, run or version folder.
        workers: The processes that answer on the port.
        threads: The batches that each worker runs at once.
        queue: The requests that each worker admits at once.
        stop_seconds: The longest time from SIGTERM until the server is gone.
    """

    models: Path
    host: str
    port: int
    workers: int
    threads: int
    provider: str
    queue: int
    token: str | None
    access_log: str
    stop_seconds: int
