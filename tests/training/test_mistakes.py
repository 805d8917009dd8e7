"""What the training commands say to a mistake, and to `--help`. All share a few processes."""

import pytest

from tests.helpers import COMMANDS, assert_one_line, pgm_bytes, python, succeed, write_files
from tests.in_process import run_module


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ("training.pgm --strategy fast", "invalid choice: 'fast'"),
        ("training.pgm --model resnet", "invalid choice: 'resnet'"),
        ("training.pgm --steps 0", "whole number from 1"),
        ("training.pgm --minutes nan", "number above 0"),
        ("training.pgm --steps 5 --epochs 1", "not allowed with"),
        ("training.pgm --set rate=1", "unknown key; choose from optimizer"),
        ("training.pgm --set learning_rate=fast", "a number from 0 up"),
        ("training.pgm --set precision=half", "one of auto, float32, bfloat16"),
        ("training.pgm --regime attrs.pairs --set most_rules=1", "has no train puzzle"),
        ("training.pgm --data nowhere", "nowhere: no such file or folder"),
        ("training.pgm --data empty", "empty: holds no .npz files"),
        ("training.pgm --data data", "too few training puzzles"),
        ("training.pgm --init nowhere", "nowhere: no such folder"),
        ("training.pgm --init raven", "use python -m training.raven"),
        ("training.pgm --model slots --size paper", "slots has no size paper"),
        ("training.raven --model scale-free", "reads PGM panels alone"),
        ("training.pgm --backend jax --replicas 2", "uses one device"),
        ("training.pgm --out data", "data: exists and is no run folder"),
        ("training.raven --set distraction=1", "has no setting distraction"),
        ("training.raven --data data", "python -m training.pgm"),
        ("training.pgm --model len --set projections=4", "len has none"),
        ("training.pgm --pretraining vae", "--set pretrain_steps=N"),
        ("training.pgm --set lesson_steps=1.5", "a whole number from 1 up"),
        ("training.pgm --set momentum=nan", "a number from 0 to 0.9999"),
        ("training.pgm --set clip_norm=inf", "a number from 0 up"),
        ("training.pgm --set triples=shape", "all, or commas between any of"),
        ("training.pgm --set readings=some", "one of likeliest, all"),
        ("training.pgm --set random_labels=lark", "no training puzzle has lark"),
        ("training.pgm --set distraction=1 --set distractor_mean=1", "give only one"),
        ("training.pgm --curriculum uniform --set teacher=new", "uniform has none"),
        ("training.puzzles --data data --model slots", "or use python -m training.pgm"),
        ("training.puzzles --supervision attributes", "does not label every puzzle with attri"),
        ("training.puzzles --data data --set most_rules=1", "setting most_rules; leave it out"),
        ("training.puzzles --data data --init pgm", "use python -m training.pgm"),
        ("training.puzzles --data tfds", "name the dataset"),
        ("training.puzzles --family lark", "no such family"),
        ("training.puzzles --family nowhere:lark", "No module named 'nowhere'"),
        ("training.puzzles --family raven", "use python -m training.raven"),
        ("training.sets --set triples=all", "unknown key"),
        ("training.sprites --attribute shape", "invalid choice: 'shape'"),
        ("training.sprites --model mlp --set hidden=4", "mlp has none"),
        ("training.sprites --test-data nowhere", "nowhere"),
        ("training.sprites --set truncation=0.1", "fewer than two of the 6 values"),
        ("training.study table-99", "invalid choice: 'table-99'"),
        ("training.study sets --data data", "takes none"),
        ("training.study correlation --row len", "needs all its rows"),
        ("training.study frar --row lark", "no such row; choose from"),
        ("training.pgm --curriculum nowhere:Mine", "nowhere"),
        ("training.export empty", "is no run folder"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(tmp_path, arguments, cause):
    (tmp_path / "empty").mkdir()
    write_files(tmp_path, {"data/PGM_neutral_test_1.npz": pgm_bytes()})
    before = set(tmp_path.rglob("*"))
    assert_one_line(run_module(*arguments.split(), cwd=tmp_path), cause)
    assert set(tmp_path.rglob("*")) == before


def test_a_mistake_that_is_found_after_tensorflow_has_loaded_gets_one_line_too(tmp_path):
    assert_one_line(python("-m", "training.pgm", "--replicas", 3, cwd=tmp_path), "multiple of 3")
    assert not list(tmp_path.iterdir())


def test_help_does_not_load_tensorflow():
    code = """
import contextlib, runpy, sys
for module in sys.argv[1:]:
    sys.argv = [module, "--help"]
    with contextlib.suppress(SystemExit):
        runpy.run_module(module, run_name="__main__")
    assert "numpy" in sys.modules and "tensorflow" not in sys.modules, module
"""
    printed = succeed("-c", code, *COMMANDS).stdout
    assert [name for name in COMMANDS if f"usage: python -m {name} " not in printed] == []
