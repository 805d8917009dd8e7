"""The benchmarks run and report. No test here depends on a time."""

import re

import pytest

from benchmarks.targets import TARGETS
from tests.helpers import assert_one_line, python, succeed
from tests.xla import UNOPTIMISED


def test_a_target_is_met_or_missed_on_the_right_side():
    least, most = TARGETS["relations"]["len"], TARGETS["startup"]["pgm"]
    verdicts = [target.row(x).split("|")[-2].strip() for target in (least, most) for x in (2, 4)]
    assert verdicts == ["missed", "met", "met", "missed"]


def test_an_unknown_name_gets_one_line(tmp_path):
    assert_one_line(python("-m", "benchmarks", "lark", cwd=tmp_path), "unknown benchmark 'lark'")


@pytest.mark.slow
def test_the_table_has_a_figure_or_the_reason_for_none(tmp_path):
    done = succeed("-m", "benchmarks", "startup", "shipped", cwd=tmp_path, RPM_REFERENCE_DATA="")
    page = (tmp_path / "runs/benchmarks.md").read_text()
    assert done.stdout in page and "Skipped, since it needs outside data" in page
    assert len(re.findall(r"\| [\d.]+ x \| (met|missed) \|", done.stdout)) == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    "command, row",
    [
        ("feeding --family pgm --turn 4 --set validation_size=16", "| rate of `training.pgm`"),
        ("xla --model resnet-drt --size compact --batch-size 2", "| `resnet-drt`, compact |"),
    ],
)
def test_those_that_drive_the_loop_print_their_row(command, row):
    done = succeed("-m", *f"benchmarks.{command} --rounds 1".split(), XLA_FLAGS=UNOPTIMISED)
    assert row in done.stdout
