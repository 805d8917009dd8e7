"""The measures behind the guide's figures on real tables."""

import numpy as np
import pytest

from benchmarks import ranking, tables


@pytest.mark.parametrize("sign, accuracy", [(1, 1), (-1, 0)])
def test_a_perfect_and_a_reversed_judge(sign, accuracy):
    targets = np.arange(30.0)
    lists = tables.draw(np.arange(30), targets, 20, 8, np.random.default_rng(0))
    ranker = ranking.all_pairs(lambda a, b: sign * (a - b))
    sample = (targets[lists, None], targets[lists])
    assert ranking.pair_accuracy(ranker, *sample) == accuracy
    assert ranking.list_correlation(ranker, *sample) == pytest.approx(sign)
