"""Packaging. `constraints.txt` pins the versions that the tests run on."""

import runpy
from pathlib import Path

from setuptools import setup

ROOT = Path(__file__).parent
shared = runpy.run_path(str(ROOT / "distributions/shared.py"))

# `make test-floors` runs the lowest version of each.
TRAINING = [
    "filelock>=3.13",
    "h5py>=3.11",
    "importlib-resources>=6.1",  # tensorflow-datasets needs it to prepare data, but does not say so
    "onnx>=1.18",
    "pydantic>=2.7",
    "scikit-learn>=1.5",
    "tensorboard>=2.20",
    "tensorflow>=2.22",  # the CUDA packages of 2.21 lack a library path, so it finds no GPU
    "tensorflow-datasets>=4.9.10",
    "tf2onnx>=1.17",
    "tqdm>=4.66",
]
TEACHER = [
    "tf-keras>=2.22",
    # 0.19 pins a typing-extensions that holds other packages back.
    'tf-agents==0.18.0; python_version < "3.12"',
    # What tf-agents needs where it has to be installed apart: see requirements-teacher.txt.
    *(
        f'{name}; python_version >= "3.12"'
        for name in (
            "cloudpickle",
            "decorator",
            "dm-tree",
            "gin-config",
            "gym==0.23.0",
            "setuptools",
        )
    ),
]

setup(
    name="keras-relational",
    description="Keras layers and solvers for relational reasoning that extrapolates",
    long_description=(ROOT / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    install_requires=[
        shared["KERAS"],
        *shared["ANALYSIS"],
        *shared["SERVING"],
        *TRAINING,
        *TEACHER,
    ],
    entry_points=shared["COMMAND"],
    **shared["contents"]("keras_relational", "serving", "training", "saved_models"),
    extras_require={
        # On Linux, PyPI's torch brings CUDA 13, whose files overwrite those of this CUDA 12.
        # So `dev` has no torch, and `make test` installs it into a folder of its own.
        "gpu": ["tensorflow[and-cuda]"],
        "benchmark": ["plotnine"],
        "docs": ["mkdocs<2", "mkdocs-material", "mkdocstrings[python]"],
        "dev": [
            "httpx",
            "hypothesis",
            "import-linter",
            "jax",
            "mypy",
            "openapi-spec-validator",
            "ovmsclient",
            "playwright",
            "psutil",
            "pytest",
            "pytest-xdist",
            "ruff",
            "tritonclient[http]",
        ],
    },
)
