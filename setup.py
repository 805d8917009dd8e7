"""Packaging. `constraints.txt` pins the versions that the tests run on."""

import re
from pathlib import Path

from setuptools import find_packages, setup

ROOT = Path(__file__).parent
VERSION = re.findall(r'__version__ = "(.+)"', (ROOT / "keras_relational/__init__.py").read_text())

TRAINING = [
    "filelock",
    "h5py",
    "importlib-resources",  # tensorflow-datasets needs it to prepare a dataset, but does not say so
    "keras>=3.15.1",  # earlier releases have known flaws in model loading
    "matplotlib>=3.8",
    "onnx",
    "pydantic>=2.7",
    "scikit-learn",
    "scipy",
    "tensorboard",
    "tensorflow>=2.21",
    "tensorflow-datasets",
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
    version=VERSION[0],
    description="Keras layers and solvers for relational reasoning that extrapolates",
    long_description=(ROOT / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    python_requires=">=3.11",
    packages=[
        *find_packages(include=["keras_relational*", "serving*", "training*"]),
        "saved_models",
    ],
    package_data={
        "": ["py.typed"],
        "saved_models": ["*/*/*", "*/*/variables/*"],
        "serving.http": ["page/*"],
        "training.curricula": ["practised.npz"],
        "training.data.pgm": ["atlas.npz"],
        "training.data.raven": ["atlas.npz"],
    },
    install_requires=[
        *(ROOT / "requirements-serving.txt").read_text().split(),
        *TRAINING,
        *TEACHER,
    ],
    extras_require={
        "gpu": ["tensorflow[and-cuda]>=2.21"],
        "benchmark": ["scattering-compositional-learner", "torch==2.13.0"],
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
