"""The scorer, the server and the shipped solvers, without TensorFlow."""

import runpy

from setuptools import setup

shared = runpy.run_path("../shared.py")

setup(
    name="keras-relational-serving",
    description="Scores and serves matrix puzzles with the solvers of keras-relational",
    install_requires=shared["SERVING"],
    entry_points=shared["COMMAND"],
    **shared["contents"]("serving", "saved_models", root="../.."),
)
