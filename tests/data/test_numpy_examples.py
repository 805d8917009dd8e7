"""`training.data.examples`: puzzles as NumPy arrays, for any framework."""

import copy
import re

import numpy as np
import pytest

import training
from tests.helpers import ROOT, raven_bytes, succeed, write_files
from training.data.opening import open_source

FILES = {
    f"RAVEN_{i}_{split}.npz": raven_bytes(i)
    for i, split in enumerate(["train"] * 5 + ["val", "test"])
}


def test_batches_hold_each_puzzle_once_in_order_or_shuffled():
    found = training.data.examples("raven", "test", regime="attributeless-size", count=7, seed=2)
    expected = open_source("raven", regime="attributeless-size", seed=2).take("test", range(7))
    inputs, answers = zip(*found.batches(3), strict=True)
    assert [len(x) for x in answers] == [3, 3, 1]
    np.testing.assert_array_equal(np.concatenate(answers), expected.labels["answers"])
    context = np.concatenate([x["context"] for x in inputs])
    np.testing.assert_array_equal(context, expected.inputs["context"])
    np.testing.assert_array_equal(found[-1][0]["context"], context[6])

    ((shuffled, _),) = found.batches(7, seed=0)
    np.testing.assert_array_equal(
        shuffled["context"], context[np.random.default_rng(0).permutation(7)]
    )
    assert len(list(found)) == 7
    with pytest.raises(IndexError, match="7 examples, so none has the index 7"):
        found[7]


@pytest.mark.parametrize("family", ["pgm", "raven", "dsprites"])
def test_a_copy_opens_the_data_anew_and_gives_the_same_examples(family, tmp_path):
    data = write_files(tmp_path, FILES) if family == "raven" else "generated"
    found = training.data.examples(family, data=data, count=4)
    np.testing.assert_equal(copy.deepcopy(found)[3], found[3])


def test_neither_tensorflow_nor_keras_is_imported(tmp_path):
    code = """
import sys, training
for family in ("pgm", "raven", "drawn"):
    next(training.data.examples(family).batches(2))
next(training.data.examples("raven", data=sys.argv[1]).batches(2))
print(*{"tensorflow", "keras", "jax", "torch"} & set(sys.modules))
"""
    assert succeed("-c", code, write_files(tmp_path, FILES)).stdout.split() == []


@pytest.mark.slow
def test_the_manuals_data_loader_trains_and_its_workers_read_files(tmp_path):
    blocks = re.findall(r"^```py\n(.*?)^```", (ROOT / "docs/data.md").read_text(), re.S | re.M)
    check = """
    assert loss.isfinite() and model[1].weight.grad.abs().sum() > 0
    files = training.data.examples("raven", data="files", workers=2)
    files[0]  # the threads and the index are now in use
    for start in ("fork", "spawn"):
        loader = DataLoader(files, batch_size=3, num_workers=1, multiprocessing_context=start)
        assert sorted(torch.cat([answers for _, answers in loader]).tolist()) == [0, 1, 2, 3, 4]
    assert len(files.take(range(5))[1]) == 5
    import sys
    assert "tensorflow" not in sys.modules
"""
    write_files(tmp_path / "files", FILES)
    (tmp_path / "train.py").write_text(blocks[0] + check)
    succeed("train.py", cwd=tmp_path)
