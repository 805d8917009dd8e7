"""The generators and readers against data that is not ours."""

import io
import json
from xml.etree import ElementTree

import numpy as np
import pytest

import training
from benchmarks import fidelity
from serving import UserError
from serving.formats import read_puzzles
from tests.data.raven_rules import fitting
from training.data import open_sprites, raven
from training.data.commands.audit import audit
from training.data.raven import generator, rules
from training.data.raven.files import to_arrays, to_xml


@pytest.fixture(scope="module")
def puzzles(reference):
    archives = (reference / f"{name}.tar.gz" for name in fidelity.VARIANTS)
    return [puzzle for archive in archives for puzzle in fidelity.read_official(archive)]


@pytest.mark.slow
def test_official_panels_are_redrawn_from_their_xml(puzzles):
    errors = fidelity.redrawing_errors(puzzles)
    assert len(errors) == 840 and errors.max() < 0.001


def test_official_answers_follow_the_rules_as_the_tests_state_them(puzzles):
    found = [fitting(puzzle.scene) for puzzle in puzzles]
    assert all(puzzle.scene.answer in fits for puzzle, fits in zip(puzzles, found, strict=True))
    assert np.mean([len(fits) == 1 for fits in found]) > 0.97


def least_p(puzzles):
    ours = [raven.RavenGenerator().scene("train", index) for index in range(3500)]
    values = fidelity.compare_frequencies([puzzle.scene for puzzle in puzzles], ours)
    assert len(values) > 200
    return min(values.values()) * len(values)  # Bonferroni's correction


def test_rules_and_values_are_as_frequent_as_in_official_files(puzzles):
    assert least_p(puzzles) > 0.01


def test_that_comparison_notices_a_wrong_frequency(puzzles, monkeypatch):
    def ignoring_weights(component, regime, split):
        return [tuple(dict.fromkeys(options)) for options in rules.rule_options(component)]

    monkeypatch.setattr(generator, "allowed_rules", ignoring_weights)
    assert least_p(puzzles) < 1e-6


def test_written_labels_and_xml_are_the_official_ones(puzzles):
    for scene, xml, npz in puzzles[::11]:
        arrays, stored = to_arrays(scene), np.load(io.BytesIO(npz))
        assert {k: v.dtype for k, v in arrays.items()} == {k: v.dtype for k, v in stored.items()}
        for key in set(arrays) - {"image", "predict"}:
            np.testing.assert_array_equal(arrays[key], stored[key], strict=True)
        trees = (ElementTree.fromstring(text).iter() for text in (to_xml(scene), xml))
        for ours, theirs in zip(*trees, strict=True):
            boxes = [json.loads(x.attrib.pop("real_bbox", "0")) for x in (ours, theirs)]
            np.testing.assert_allclose(*boxes, atol=1.1e-4)
            assert (ours.tag, ours.attrib) == (theirs.tag, theirs.attrib)


@pytest.mark.slow
def test_the_audit_flags_original_raven_and_clears_i_raven(reference):
    leaky, fair = (audit(read_puzzles(reference / f"{x}.tar.gz")) for x in ("raven", "i-raven"))
    assert list(leaky["flags"]) == ["blind_guess"]
    assert leaky["blind_guess"]["most_typical"]["accuracy"] > 0.7
    assert fair["flags"] == {} and fair["blind_guess"]["most_typical"]["interval"][1] < 0.2


def test_drawn_dsprites_are_within_a_pixel_of_the_real_ones(reference):
    real = open_sprites(reference / "dsprites")
    wrong = fidelity.wrong_sprite_pixels(real)
    assert len(wrong) == 20_000
    assert max(wrong[real.classes[:, 0] == shape].mean() for shape in range(3)) < 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "family, name, split, count",
    [
        ("raven", "i-raven.tar.gz", "train", 420),
        ("raven", "raven.tar.gz", "val", 14),
        ("raven", "raven-fair.tar.gz", "test", 14),
        ("raven", "sheets", "train", 29),
        ("pgm", "pgm-like.tar.gz", "test", 200),
        ("pgm", "tfds_dummies/attr.rel.pairs.tar.gz", "val", 5),
        ("dsprites", "dsprites/dsprites_subset.npz", "train", 20_000),
        ("dsprites", "tfds_dummies/dsprites_ndarray_co1sh3sc6or40x32y32_64x64.hdf5", "train", 5),
    ],
)
def test_every_outside_dataset_loads(reference, family, name, split, count):
    dataset = training.data.load(family, split, data=reference / name, batch_size=100)
    batches = (inputs if family == "dsprites" else inputs["context"] for inputs, _ in dataset)
    assert sum(map(len, batches)) == count


def test_real_files_of_which_only_some_name_their_split_are_refused(reference):
    with pytest.raises(UserError, match="is in no split, although other puzzles are named"):
        training.data.load("pgm", "train", data=reference / "pgm-published")
