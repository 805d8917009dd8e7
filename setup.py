"""Packaging. `constraints.txt` pins the versions that the tests run on."""

import runpy
from pathlib import Path

from setuptools import setup

ROOT = Path(__file__).parent
shared = runpy.run_path(str(ROOT / "distributions/shared.py"))

TRAINING = [
    "filelock",
    "h5py",
    "importlib-resources",  # tensorflow-datasets needs it to prepare a dataset, but does not say so
    "onnx",
    "pydantic>=2.7",
    "scikit-learn",
    "tensorboard",
    "tensorflow>=2.21",
    "tensorflow-datasets>=4.9.10",  # checked not to look for datasets in Google's bucket
    "tf2onnx>=1.17",
    "tqdm",
]
TEACHER = [
    "tf-keras",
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
        # The CUDA packages of 2.21 lack a library path, so it finds no GPU.
        "gpu": ["tensorflow[and-cuda]>=2.22"],
        "benchmark": ["plotnine", "scattering-compositional-learner", "torch==2.13.0"],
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
            "torch==2.13.0",
            "tritonclient[http]",
        ],
    },
)
