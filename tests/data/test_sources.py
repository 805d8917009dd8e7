import re
import shutil

import numpy as np
import pytest

import training
from serving import UserError
from serving.formats.rules import PGM_RULES
from tests.helpers import (
    panels,
    pgm_bytes,
    raven_bytes,
    write_files,
)
from training.data.opening import open_source
from training.data.source import labels_for

SPLITS = ("train", "val", "test")


def raven_folder(path, **counts):
    names = [split for split, count in counts.items() for _ in range(count)]
    return write_files(
        path, {f"RAVEN_{i}_{split}.npz": raven_bytes(i) for i, split in enumerate(names)}
    )


def pictures(source, split):
    return {x.tobytes() for x in source.take(split, range(source.size(split))).inputs["context"]}


def test_generated_draws_come_from_the_categories_asked_for():
    batch = open_source("pgm").draw(range(29), np.random.default_rng(0))
    assert batch.membership.diagonal().all()
    assert {key: value.shape for key, value in batch.labels.items()} == {
        "answers": (29,),
        "rules": (29, 12),
        "attributes": (29, 16, 62),
    }
    assert batch.labels["rules"][PGM_RULES.index("line type AND"), [1, 6, 10]].all()


def test_generated_validation_covers_every_category():
    assert open_source("pgm", balanced=True).take("val", range(29)).membership.any(axis=0).all()


def test_files_keep_their_splits_packed_or_not(tmp_path):
    folder = raven_folder(tmp_path / "data", train=3, val=2, test=1)
    source = open_source("raven", folder)
    assert pictures(source, "val") == {panels(index)[:8].tobytes() for index in (3, 4)}
    assert [source.size(split) for split in SPLITS] == [3, 2, 1]
    packed = open_source("raven", shutil.make_archive(tmp_path / "packed", "zip", folder))
    assert packed.description["fingerprint"] == source.description["fingerprint"]
    write_files(folder, {"RAVEN_0_train.npz": raven_bytes(0, target=np.int64(5))})
    assert (
        open_source("raven", folder).description["fingerprint"] != source.description["fingerprint"]
    )


def test_missing_splits_are_set_aside_from_training(tmp_path):
    source = open_source("raven", raven_folder(tmp_path, mine=20))
    parts = [pictures(source, split) for split in SPLITS]
    assert [len(part) for part in parts] == [16, 2, 2] and len(set.union(*parts)) == 20


def test_a_file_is_in_the_pool_of_each_of_its_rules(tmp_path):
    raven_folder(tmp_path, train=1, val=1, test=1)
    write_files(tmp_path, {"RAVEN_9_train.npz": raven_bytes(9, meta_matrix=None, meta_target=None)})
    source = open_source("raven", tmp_path)
    assert len(source.categories) == 5 and source.categories[-1] == "unlabelled"
    batch = source.draw(range(5), np.random.default_rng(0))
    np.testing.assert_array_equal(batch.inputs["context"], [panels(i)[:8] for i in (0, 0, 0, 0, 9)])
    assert labels_for(source, None) == ("answers",)


def test_supervision_is_cumulative_and_limited_by_the_data(tmp_path):
    generated, files = open_source("pgm"), open_source("raven", raven_folder(tmp_path, train=3))
    assert labels_for(generated, None) == ("answers", "rules", "attributes")
    assert labels_for(generated, "rules") == labels_for(files, None) == ("answers", "rules")
    with pytest.raises(UserError, match="does not label every puzzle with attributes"):
        labels_for(files, "attributes")


def test_regimes_are_never_mixed(tmp_path):
    names = ["PGM_neutral_train_0.npz", "PGM_attr.rels_train_1.npz"]
    write_files(tmp_path, {name: pgm_bytes(index) for index, name in enumerate(names)})
    assert pictures(open_source("pgm", tmp_path, "attr.rels"), "train") == {panels(1)[:8].tobytes()}
    with pytest.raises(UserError, match=r"mixes the regimes attr\.rels and neutral"):
        open_source("pgm", tmp_path)


@pytest.mark.parametrize(
    "data, message",
    [(raven_bytes(target=None), "no 'target'"), (b"", "damaged")],
    ids=["unlabelled", "damaged"],
)
def test_a_bad_file_is_named_and_left_out(tmp_path, capsys, data, message):
    write_files(raven_folder(tmp_path, train=1, val=1, test=1), {"bad.npz": data})
    assert [open_source("raven", tmp_path).size(split) for split in SPLITS] == [1, 1, 1]
    assert re.search(f"bad.npz: .*{message}", capsys.readouterr().err)


def test_families_are_never_mixed(tmp_path):
    with pytest.raises(UserError, match=r"python -m training\.raven"):
        open_source("pgm", raven_folder(tmp_path, train=3))
    with pytest.raises(UserError, match="mixes the families pgm and raven"):
        open_source("raven", write_files(tmp_path, {"other.npz": pgm_bytes()}))


def test_a_setting_that_would_have_no_effect_is_refused(tmp_path):
    with pytest.raises(UserError, match="RAVEN generator has no setting distraction"):
        open_source("raven", distraction=0.1)
    with pytest.raises(UserError, match="distraction is a setting of the generator"):
        open_source("raven", raven_folder(tmp_path, train=3), distraction=0.1)
    with pytest.raises(UserError, match="RAVEN has no extrapolation"):
        open_source("raven", regime="extrapolation")


def test_every_generator_setting_changes_the_fingerprint():
    changes = [
        *({}, {"seed": 1}, {"regime": "attr.rels"}, {"distraction": 0.2}, {"most_rules": 1}),
        *({"triples": ["line type OR"]}, {"distractors": []}, {"distractor_mean": 1}),
        {"distractor_mean": 1, "distractor_spread": 1},
    ]
    sources = [open_source("pgm", **change) for change in changes]
    sources += [open_source("raven", variant=name) for name in ("i-raven", "raven", "raven-fair")]
    assert len({source.description["fingerprint"] for source in sources}) == len(sources)


def test_generated_raven_draws_by_category_with_its_labels():
    source = open_source("raven")
    batch = source.draw(range(18), np.random.default_rng(0))
    assert batch.membership.diagonal().all() and batch.labels["attributes"].shape == (18, 16, 86)
    assert batch.labels["rules"][source.categories.index("position arithmetic"), [2, 5]].all()


def test_load_gives_every_puzzle_once_an_epoch_in_a_new_order(tmp_path):
    folder = raven_folder(tmp_path, train=7, val=1, test=1)
    dataset = training.data.load("raven", data=folder, batch_size=3)
    assert len(dataset) == 3
    first, second = (np.concatenate([answers for _, answers in dataset]).tolist() for _ in range(2))
    assert sorted(first) == sorted(second) == list(range(7)) and first != second
