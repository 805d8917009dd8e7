"""The package as installed, and the examples in its docstrings."""

import doctest
import sys
import zipfile

import keras_relational.analysis
from tests.helpers import copy_source, succeed


def test_importing_changes_no_environment_and_loads_no_teacher():
    code = """
import os, sys
import keras_relational, serving, training
print("TF_USE_LEGACY_KERAS" in os.environ, "tf_agents" in sys.modules)
"""
    assert succeed("-c", code).stdout.split() == ["False", "False"]


def test_the_wheel_works_outside_the_checkout(tmp_path):
    source = copy_source(tmp_path / "source")
    succeed("-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, source)
    (wheel,) = tmp_path.glob("keras_relational-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
        packed = set(archive.namelist())
    packages = ("keras_relational", "serving", "training", "saved_models")
    files = (file for name in packages for file in (source / name).rglob("*.*"))
    assert {file.relative_to(source).as_posix() for file in files} <= packed
    options = {"cwd": tmp_path, "PYTHONPATH": str(tmp_path / "site")}
    assert (
        str(tmp_path)
        in succeed("-c", "import training; print(training.__file__)", **options).stdout
    )
    succeed("-m", "training.data", "generate", "pgm", "--count", 1, **options)
    assert "right" in succeed("-m", "serving", "score", "puzzles", **options).stdout
    preset = "from keras_relational.models import from_preset; print(from_preset('general').name)"
    assert succeed("-c", preset, **options).stdout.strip() == "general"
    code = "from serving import model_folder as m; print(m.find('raven'))"
    assert succeed("-c", code, **options).stdout.startswith(str(tmp_path / "site"))


def test_every_public_class_has_an_example_that_runs():
    builders = ("build", "build_set_model", "build_pair_model", "build_vae")
    analyses = ("truncate", "project", "correlation")
    names = {*builders, *analyses, "RAdam", *keras_relational.layers.__all__}
    modules = [m for name, m in sys.modules.items() if name.startswith("keras_relational.")]
    examples = [t for m in modules for t in doctest.DocTestFinder().find(m) if t.examples]
    assert {example.name.rsplit(".")[-1] for example in examples} == names
    assert not any(doctest.DocTestRunner().run(example).failed for example in examples)
