"""The library alone: `keras_relational`, with Keras and no backend."""

import runpy

from setuptools import setup

shared = runpy.run_path("../shared.py")

setup(
    name="keras-relational-layers",
    description="Keras layers for relational reasoning that extrapolates",
    install_requires=[shared["KERAS"]],
    extras_require={"analysis": shared["ANALYSIS"]},
    **shared["contents"]("keras_relational", root="../.."),
)
