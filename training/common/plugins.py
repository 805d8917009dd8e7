"""A user's own student or curriculum, named on the command line as `MODULE:NAME`."""

import re
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from serving.common.errors import UserError


def is_plugin(name: str) -> bool:
    return re.fullmatch(r"\w+(\.\w+)*:\w+", name) is not None


def module_of(name: str) -> ModuleType:
    """Imports a plug-in's module. A fault in the user's own code keeps its traceback."""
    try:
        return import_module(name.partition(":")[0])
    except ModuleNotFoundError as error:
        raise UserError(
            f"{name}: {error}; run the command in the module's folder, or install it"
        ) from error


def file_of(name: str) -> Path | None:
    """Finds the file of a plug-in's module, if there is one, and does not run it."""
    try:
        spec = find_spec(name.partition(":")[0])
    except ModuleNotFoundError:  # of a package above the module
        return None
    return Path(spec.origin) if spec and spec.origin and spec.has_location else None


def load(name: str) -> Callable[..., Any]:
    """Returns the function or class that a plug-in's name stands for."""
    module, _, attribute = name.partition(":")
    found = getattr(module_of(name), attribute, None)
    if not callable(found):
        raise UserError(f"{name}: {module} has no function or class {attribute}; name one")
    return found
