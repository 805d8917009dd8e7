"""The base of the layers that only stored models name."""

import inspect
from typing import Any

from keras_relational.layers.base import BaseLayer


class StoredLayer(BaseLayer):
    """Takes the settings that its class annotates. They were checked before they were saved.

    A class attribute is the value for a file that lacks that setting.
    """

    #: Whether inputs are cast to the compute dtype on arrival.
    casts_inputs = True

    def __init__(self, **config: Any) -> None:
        settings = {name: config.pop(name) for name in self._setting_names() if name in config}
        super().__init__(**{**config, "autocast": self.casts_inputs})
        for name, value in settings.items():
            setattr(self, name, tuple(value) if isinstance(value, list) else value)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **{x: getattr(self, x) for x in self._setting_names()}}

    @classmethod
    def _setting_names(cls) -> list[str]:
        stored = [parent for parent in cls.__mro__ if issubclass(parent, StoredLayer)]
        return [name for parent in stored for name in inspect.get_annotations(parent)]
