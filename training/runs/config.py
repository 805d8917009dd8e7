"""Everything that determines a run, as stored in its `config.json`."""

from dataclasses import asdict, dataclass
from typing import Any

from training.settings import LoopSettings

#: What may differ when a run is resumed: its length, the hardware, and where the files lie.
_MAY_CHANGE = (
    "steps",
    "minutes",
    "strategy",
    "replicas",
    "xla",
    "backend",
    "command",
    "pretraining",
    "data.name",
    "data.picture_reader",
    "data.stated_variant",
    "data.test_name",
)


@dataclass(frozen=True)
class RunConfig:
    """A run's flags, with every default filled in.

    Attributes:
        data: The data's description and fingerprint.
        init: The model folder that the weights start from, if any.
        pretraining: The run folder of the β-VAE that the encoder starts from, if any.
        steps: The length of the run, unless `minutes` is.
        command: The command as typed, and after `&&` each other one that resumed the run.
    """

    task: str
    model: str
    size: str
    data: dict[str, Any]
    supervision: str
    curriculum: str
    init: str | None
    batch_size: int
    seed: int
    steps: int | None
    minutes: float | None
    strategy: str
    replicas: int | None
    xla: str
    settings: LoopSettings
    command: str
    backend: str = "tensorflow"
    pretraining: str | None = None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def conflicts(self, stored: dict[str, Any]) -> list[str]:
        """Describes each difference from a stored config that forbids resuming."""
        now = _flatten(self.to_dict())
        # A key that is newer than the stored run had its default there.
        then = _flatten({"settings": asdict(type(self.settings)())}) | _flatten(stored)
        return [
            f"{key} is {value} there and {now.get(key)} here"
            for key, value in then.items()
            if key not in (*_MAY_CHANGE, "format_version") and now.get(key) != value
        ]

    def fraction_done(self, step: int, seconds: float) -> float:
        """Returns how far the run has come, 1 or more once it is over."""
        return step / self.steps if self.steps else seconds / 60 / (self.minutes or 1)


def _flatten(config: dict[str, Any]) -> dict[str, Any]:
    flat = {}
    for key, value in config.items():
        if isinstance(value, dict):
            flat.update({f"{key}.{inner}": item for inner, item in value.items()})
        else:
            flat[key] = value
    return flat
