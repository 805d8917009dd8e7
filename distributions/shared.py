"""What the full install and the two light ones share. Each `setup.py` runs this file."""

import re
from pathlib import Path
from typing import Any

from setuptools import find_packages

ROOT = Path(__file__).resolve().parent.parent

KERAS = "keras>=3.15.1"  # earlier releases have known flaws in model loading
ANALYSIS = ["matplotlib>=3.8.4", "scipy>=1.13"]
SERVING = (ROOT / "requirements-serving.txt").read_text().splitlines()
COMMAND = {"console_scripts": ["keras-relational = serving.console:main"]}


def contents(*names: str, root: str = ".") -> dict[str, Any]:
    """Returns the arguments of `setup` that pack these top-level folders.

    Args:
        *names: The folders.
        root: The way from the calling `setup.py` to the repository's root.
    """
    source = (ROOT / "keras_relational/__init__.py").read_text(encoding="utf-8")
    packages = find_packages(str(ROOT), include=[f"{name}.*" for name in names])
    settings = {
        "version": re.findall(r'__version__ = "(.+)"', source)[0],
        "python_requires": ">=3.11",
        "packages": [*names, *packages],
        "package_data": {
            "": ["py.typed", "*.npz"],
            "saved_models": ["*/*/*", "*/*/variables/*"],
            "serving.formats.pictures.finding": ["*.onnx"],
            "serving.http": ["page/*", "page/*/*"],
        },
    }
    if root != ".":
        settings["package_dir"] = {name: f"{root}/{name}" for name in names}
    return settings
