"""The guide "Your own puzzles", followed command by command."""

import re
import shlex

import httpx
import numpy as np
import pytest

from benchmarks import analogies
from benchmarks.client import running
from tests.helpers import ROOT, environment, succeed


@pytest.mark.parametrize("kind", analogies.KINDS)
def test_the_examples_have_five_different_candidates(kind):
    rng = np.random.default_rng(0)
    for _ in range(50):
        _, candidates, _ = analogies.KINDS[kind](rng)
        assert len({panel.tobytes() for panel in candidates}) == 5


@pytest.mark.slow
def test_the_guide_leads_to_a_served_model_that_is_right_nine_times_in_ten(tmp_path):
    guide = (ROOT / "docs/own-puzzles.md").read_text()
    *commands, serve = map(shlex.split, re.findall(r"^python (.+)$", guide, re.MULTILINE))
    printed = "".join(succeed(*command, cwd=tmp_path).stdout for command in commands)
    results = re.findall(r"accuracy ([\d.]+)% on (\d+) puzzles", printed)
    assert [count for _, count in results] == ["150", "300"]
    assert all(float(accuracy) >= 90 for accuracy, _ in results), results

    assert serve[:3] == ["-m", "serving", "serve"]
    key = (tmp_path / "new-puzzles/answers.tsv").read_text().splitlines()
    right = 0
    with running(*serve[3:], cwd=tmp_path, env=environment()) as server:
        for name, letter in map(str.split, key[:20]):
            pictures = sorted((tmp_path / "new-puzzles" / name).iterdir())
            files = [("file", (path.name, path.read_bytes())) for path in pictures]
            reply = httpx.post(f"{server.url}/score", files=files, timeout=60, trust_env=False)
            assert reply.status_code == 200, reply.text
            right += reply.json()["letter"] == letter
    assert right >= 18
