"""The package as installed, and the examples in its docstrings and manual."""

import doctest
import json
import re
import shutil
import sys
import zipfile
from dataclasses import fields
from unittest.mock import patch

import pytest

import keras_relational
from keras_relational import analysis
from serving import Scorer
from tests.helpers import FIXTURES, ROOT, copy_source, panels, pgm_bytes, succeed, write_files
from tests.training.processes import finish
from training import puzzles, sets, sprites, study
from training.commands.flags import puzzle_parser
from training.families.table import FAMILIES
from training.settings import SetSettings, Settings, SpriteSettings

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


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


def python_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", list(filter(python_blocks, PAGES)), ids=lambda page: page.name)
def test_the_manuals_examples_run(page, tmp_path, monkeypatch):
    """They run in order, in a folder that looks as it does after `make demo`."""
    shutil.copytree(FIXTURES / "export-v1", tmp_path / "runs/demo/export/1")
    write_files(tmp_path, {"runs/demo/puzzles/neutral/PGM_neutral_test_0.npz": pgm_bytes()})
    monkeypatch.chdir(tmp_path)
    with patch.dict(FAMILIES):  # a page may register one
        exec("\n".join(python_blocks(page)), {"__name__": "__main__"})


@pytest.mark.slow
def test_the_plugin_guide_trains_resumes_and_exports(tmp_path):
    page = ROOT / "docs/plugins.md"
    (tmp_path / "mine.py").write_text(python_blocks(page)[0])
    (command,) = re.findall(r"^python -m (.+ mine:.+) --steps \d+$", page.read_text(), re.MULTILINE)
    short = [f"--set={key}" for key in ("lesson_steps=2", "validation_size=16", "test_size=16")]
    for steps in (2, 4):
        done = finish(*command.split(), *short, "--steps", steps, "--out", "run", cwd=tmp_path)
    assert "Resuming at step 2" in done.stderr
    first, second = map(json.loads, (tmp_path / "run/metrics.jsonl").read_text().splitlines())
    errors = [1.05 - first["val_accuracy_by_category"].get(x, 0) for x in second["mixture"]]
    assert list(second["mixture"].values()) == pytest.approx([x / sum(errors) for x in errors])
    assert Scorer.load(tmp_path / "run").score(panels()[:8], panels()[8:]).logits.shape == (8,)


def test_the_manual_lists_every_layer_flag_and_key():
    layers = (ROOT / "docs/layers.md").read_text()
    training = "".join((ROOT / "docs" / x).read_text() for x in ("training.md", "curricula.md"))
    assert [name for name in keras_relational.layers.__all__ if f"`{name}" not in layers] == []
    parsers = (puzzle_parser("pgm"), puzzle_parser("raven"), puzzles.parser())
    flags = set(re.findall(r"--[a-z-]+", "".join(parser.format_usage() for parser in parsers)))
    names = [*flags, *(setting.name for setting in fields(Settings))]
    assert [name for name in names if f"`{name}" not in training] == []


def test_the_manual_lists_the_other_tasks_the_studies_and_the_analyses():
    manual = "".join(page.read_text() for page in PAGES)
    usage = "".join(command.parser().format_usage() for command in (sets, sprites, study))
    keys = [setting.name for kind in (SetSettings, SpriteSettings) for setting in fields(kind)]
    names = [*re.findall(r"--[a-z-]+", usage), *keys, *study.STUDIES, *analysis.__all__]
    assert [name for name in names if f"`{name}" not in manual] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text()):
        text = (page.parent / (file or page)).read_text(errors="replace")  # it may be a picture
        headings = re.findall("^#+ (.+)", text, re.MULTILINE)
        assert anchor in [
            "",
            *(re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in headings),
        ], (file, anchor)
