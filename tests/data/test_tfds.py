"""Through real TFDS files, in a temporary folder."""

import json
from unittest.mock import patch

import h5py
import numpy as np
import pytest
import tensorflow_datasets as tfds

import training
import training.data.tfds.builders
from serving import UserError
from tests.helpers import assert_one_line, python, succeed
from tests.training.processes import finish
from training.data import open_sprites, sprites
from training.data.opening import open_source
from training.data.sprites.latents import values_of


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tfds"))
    return tmp_path / "tfds"


def prepared(name, root, **options):
    builder = tfds.builder(name, data_dir=root, **options)
    builder.download_and_prepare()
    return builder


def puzzles(source, split, count):
    batch = source.take(split, range(count))
    columns = (*batch.inputs.values(), batch.labels["answers"], batch.labels["rules"])
    return {tuple(x.tobytes() for x in row) for row in zip(*columns, strict=True)}


def abstract_reasoning(root, regime):
    """TFDS's own builder and features. Only its Apache Beam pipeline is replaced."""
    builder = tfds.builder(f"abstract_reasoning/{regime}", data_dir=root)
    ours = tfds.builder(f"generated_pgm/{regime}", data_dir=root, count=12)
    with patch.object(
        builder, "_split_generators", lambda dl_manager: ours._split_generators(None)
    ):
        builder.download_and_prepare()


def test_abstract_reasoning_is_read_by_regime(root):
    abstract_reasoning(root, "attr.rels")
    stored, made = (open_source("pgm", data, "attr.rels") for data in ("tfds", "generated"))
    for split, count in {"train": 10, "val": 1, "test": 1}.items():
        assert stored.size(split) == count
        assert puzzles(stored, split, count) == puzzles(made, split, count)
    assert set(stored.categories) < set(made.categories)


@pytest.mark.slow
def test_the_commands_take_tfds(root, tmp_path):
    abstract_reasoning(root, "neutral")
    options = {"TFDS_DATA_DIR": str(root), "cwd": tmp_path}
    flags = ("--steps", 2, "--batch-size", 2, "--curriculum", "uniform", "--out", "run")
    finish("training.pgm", "--data", "tfds", *flags, **options)
    card = json.loads((tmp_path / "run/export/1/card.json").read_text())
    assert card["data"]["name"] == "tfds:abstract_reasoning/neutral"
    report = json.loads(succeed("-m", "training.data", "audit", "tfds", "--json", **options).stdout)
    assert report["by_split"] == {"train": 10, "val": 1, "test": 1}


def test_dsprites_as_tfds_prepares_it(root, tmp_path):
    real = sprites.generated_sprites(6)
    with h5py.File(tmp_path / "dsprites.hdf5", "w") as file:
        file["imgs"] = real.images(range(6))
        file["latents/classes"] = np.column_stack([[0] * 6, real.classes])
        file["latents/values"] = np.column_stack([[1] * 6, values_of(real.classes)])
    with patch.object(
        tfds.download.DownloadManager, "download", return_value=tmp_path / "dsprites.hdf5"
    ):
        prepared("dsprites", root)
    found = open_sprites("tfds")
    assert sorted(found.classes.tolist()) == real.classes.tolist()
    np.testing.assert_array_equal(found.images(range(6)), sprites.draw(found.classes))


@pytest.mark.parametrize("family, config", [("pgm", "extrapolation"), ("raven", "raven-fair")])
def test_the_generators_are_builders(root, family, config):
    builder = prepared(f"generated_{family}/{config}", root, count=10, seed=3)
    name = f"generated_{family}/{config}_count10_seed3"
    assert builder.info.full_name == f"{name}/1.0.0"
    example = next(iter(tfds.load(name, split="validation", data_dir=root, download=False)))
    assert example["context"].shape == example["answers"].shape == (8, 160, 160, 1)
    stored = open_source(family, f"tfds:{name}")
    made = open_source(family, seed=3, **{"regime" if family == "pgm" else "variant": config})
    assert puzzles(stored, "test", n := stored.size("test")) == puzzles(made, "test", n)


def test_generated_dsprites_is_a_builder(root):
    prepared("generated_dsprites", root, count=5)
    dataset = training.data.load("dsprites", data="tfds:generated_dsprites/all_count5")
    ((images, labels),) = dataset
    classes = np.column_stack([labels[name] for name in sprites.LATENTS])
    assert sorted(classes.tolist()) == sprites.generated_sprites(5).classes.tolist()
    np.testing.assert_array_equal(images[..., 0] > 0, sprites.draw(classes))


def test_a_missing_dataset_says_how_to_prepare_it(root):
    done = python(
        "-m", "training.pgm", "--data", "tfds", "--regime", "attr.rels", TFDS_DATA_DIR=str(root)
    )
    assert_one_line(
        done, root, "abstract_reasoning/attr.rels", "download_and_prepare", "apache-beam"
    )
    with pytest.raises(UserError, match=r"tfds\.builder\('dsprites'\)\.download_and_prepare"):
        open_sprites("tfds")
    with pytest.raises(UserError, match=r"import training\.data\.tfds\.builders"):
        open_source("raven", "tfds")


def test_damaged_records_say_so(root):
    builder = prepared("generated_raven", root, count=5)
    (records,) = builder.data_path.glob("*-train.tfrecord*")
    records.write_bytes(records.read_bytes()[:-100])
    with pytest.raises(UserError, match="damaged"):
        open_source("raven", "tfds:generated_raven/i-raven_count5")
