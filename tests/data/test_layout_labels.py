import numpy as np
import pytest

from tests.helpers import pgm_bytes, raven_bytes, write_files
from training.data.generated import LAYOUT_NAMES
from training.data.opening import open_source
from training.data.shards import preparing


def names(batch):
    assert batch.labels["layouts"].dtype == np.int32
    return [LAYOUT_NAMES[index] for index in batch.labels["layouts"]]


def test_generated_raven_names_each_puzzles_layout():
    source = open_source("raven")
    folders = [source.path("test", index).parent.name for index in range(7)]
    assert names(source.take("test", range(7))) == folders and len(set(folders)) == 7


def test_files_tell_their_layout_by_folder_or_structure(tmp_path, monkeypatch):
    monkeypatch.setattr(preparing, "_SHARD_SIZE", 2)
    files = {
        "distribute_nine/RAVEN_0_train.npz": raven_bytes(0, structure=None),
        "RAVEN_1_train.npz": raven_bytes(1),
        f"{'long' * 30}/{LAYOUT_NAMES[6]}/RAVEN_2_train.npz": raven_bytes(2, structure=None),
        "RAVEN_3_val.npz": raven_bytes(3),
        "RAVEN_4_test.npz": raven_bytes(4),
    }
    batch = open_source("raven", write_files(tmp_path, files)).take("train", range(3))
    found = dict(zip(batch.labels["answers"].tolist(), names(batch), strict=True))
    assert found == {0: "distribute_nine", 1: "distribute_four", 2: LAYOUT_NAMES[6]}


@pytest.mark.parametrize("family", ["raven", "pgm"])
def test_no_batch_has_layouts_unless_every_puzzle_has_one(family, tmp_path):
    make = raven_bytes if family == "raven" else pgm_bytes
    files = {f"center_single/{i}_{x}.npz": make(i) for i, x in enumerate(("train", "val"))}
    files["2_test.npz"] = make(2, structure=None)
    batch = open_source(family, write_files(tmp_path, files)).take("train", [0])
    assert set(batch.labels) == {"answers", "rules"}
