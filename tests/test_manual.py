"""What the manual shows keeps working: its examples run, and its commands parse."""

import json
import re
import runpy
import shlex
import shutil
import warnings
from contextlib import suppress
from dataclasses import fields
from importlib.util import find_spec
from unittest.mock import patch

import pytest

import keras_relational
from docs import tables
from keras_relational import analysis
from serving import Scorer
from serving.common import cli
from tests.helpers import COMMANDS, FIXTURES, ROOT, panels, pgm_bytes, write_files
from tests.training.processes import finish
from training import puzzles, sets, sprites, study
from training.commands.flags import puzzle_parser
from training.data.families.table import FAMILIES
from training.settings import SetSettings, Settings, SpriteSettings

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]


def parser_of(command):
    with (
        warnings.catch_warnings(action="ignore"),  # runpy's, of a module that is already imported
        patch.object(cli.Parser, "parse_args", autospec=True, side_effect=SystemExit) as parse,
        suppress(SystemExit),
    ):
        runpy.run_module(command, run_name="__main__")
    return parse.call_args.args[0]


def test_the_manuals_commands_parse():
    """It takes the commands in code blocks. Their files need not exist."""
    parsers, found = {command: parser_of(command) for command in COMMANDS}, []
    for page in PAGES:
        blocks = "".join(re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.S | re.M))
        found += re.findall(r"python -m ((?:serving|training).*)", blocks.replace("\\\n", " "))
    assert len(found) > 30
    for command, *words in (shlex.split(line, comments=True) for line in found):
        parsers[command].parse_args(words)


def test_the_modules_that_the_manual_names_exist():
    text = "".join(page.read_text() for page in PAGES)
    commands = set(re.findall(r"python -m ((?:serving|training|benchmarks|docs)[\w.]*\w)", text))
    assert len(commands) > 8
    assert [name for name in commands if not find_spec(name)] == []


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


def test_the_manual_lists_every_layer_and_flag():
    layers, training = ((ROOT / "docs" / x).read_text() for x in ("layers.md", "training.md"))
    assert [name for name in keras_relational.layers.__all__ if f"`{name}" not in layers] == []
    parsers = (puzzle_parser("pgm"), puzzle_parser("raven"), puzzles.parser())
    flags = set(re.findall(r"--[a-z-]+", "".join(parser.format_usage() for parser in parsers)))
    assert [name for name in flags if f"`{name}" not in training] == []


def test_the_manual_lists_the_other_tasks_the_studies_and_the_analyses():
    manual = "".join(page.read_text() for page in PAGES)
    usage = "".join(command.parser().format_usage() for command in (sets, sprites, study))
    names = [*re.findall(r"--[a-z-]+", usage), *study.STUDIES, *analysis.__all__]
    assert [name for name in names if f"`{name}" not in manual] == []


@pytest.mark.parametrize(
    ("command", "kind"), [(puzzles, Settings), (sets, SetSettings), (sprites, SpriteSettings)]
)
def test_the_help_explains_every_key(command, kind):
    keys = command.parser().format_help().partition("the keys of --set")[2]
    explained = re.findall(r"^  (\w+).*\n {6}(?! ?It takes)\S", keys, re.MULTILINE)
    assert explained == [setting.name for setting in fields(kind)]
    assert "  momentum=0.9\n      Also RAdam's β₁. It takes" in keys


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text()):
        text = (page.parent / (file or page)).read_text(errors="replace")  # it may be a picture
        headings = re.findall("^#+ (.+)", text, re.MULTILINE)
        assert anchor in [
            "",
            *(re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in headings),
        ], (file, anchor)


def test_every_result_file_stands_once_in_the_manual_as_it_is():
    shown = [name for page in PAGES for _, name in tables.TABLE.findall(page.read_text())]
    assert sorted(shown) == sorted(f"results/{x.name}" for x in ROOT.glob("docs/results/*.csv"))
    assert shown and [page.name for page in PAGES if tables.filled(page) != page.read_text()] == []


def test_a_result_file_is_measured_again_by_its_own_command(tmp_path, monkeypatch):
    table = "| set | right |\n|---|---|\n| a, b | 1 ± 2 |\n"
    origin = "# printed by: python $SCRIPT\n"
    files = {
        "measure.py": f"print('first\\n' + {table!r} + '\\n| another |')",
        "results/mine.csv": f"{origin}old\n",
        "page.md": "<!--results/mine.csv-->\n\n| old |\n\nafter\n",
    }
    write_files(tmp_path, {name: text.encode() for name, text in files.items()})
    monkeypatch.setenv("SCRIPT", str(tmp_path / "measure.py"))
    tables.measure(file := tmp_path / "results/mine.csv")
    assert file.read_text() == f'{origin}set,right\n"a, b",1 ± 2\n'
    assert tables.filled(tmp_path / "page.md") == f"<!--results/mine.csv-->\n\n{table}\nafter\n"
