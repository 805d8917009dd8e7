"""`training.sets`, `training.sprites` and pre-training, from the command to the export."""

import json

import numpy as np
import onnxruntime
import pytest

from tests.training.processes import finish
from training import sets, sprites
from training.data.unlabelled import TintedSprites
from training.loop.optimization import learning_rate
from training.runs.run_folder import RunFolder
from training.runs.weights import newest_model
from training.settings import EncoderSettings, LoopSettings
from training.tasks.vae import VaeTask


def read(path):
    return json.loads(path.read_text())


def served(run, **inputs):
    return onnxruntime.InferenceSession(run / "export/1/model.onnx").run(None, inputs)[0]


@pytest.mark.slow
def test_the_default_set_model_finds_maxima_far_from_its_training_range(tmp_path):
    assert finish("training.sets", "--out", tmp_path).stdout.startswith("test MSE")
    assert read(tmp_path / "results.json")["test_mse"] < 1e-4
    values = np.random.default_rng(0).uniform(1000, 2000, (3, 90)).astype("float32")
    found = served(tmp_path, values=values, mask=np.tile(np.arange(90) < 70, (3, 1)))
    np.testing.assert_allclose(found, values[:, :70].max(axis=1), atol=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["deep-sets-mean", "set-transformer", "relation-network"])
def test_set_baselines_export(model, tmp_path):
    small = ["--set=validation_size=8", "--set=test_size=4"]
    sets.plan(["--model", model, "--steps", "2", *small, "--out", str(tmp_path)]).run()
    assert served(tmp_path, values=np.ones((2, 50), "f"), mask=np.ones((2, 50), bool)).shape == (2,)


@pytest.mark.slow
def test_the_default_sprite_model_compares_real_sprites_of_unseen_sizes(reference, tmp_path):
    flags = ("--test-data", reference / "dsprites", "--set", "test_size=4000", "--out", tmp_path)
    finish("training.sprites", *flags)
    assert read(tmp_path / "results.json")["test_accuracy"] > 0.9405
    pairs = sprites.plan(list(map(str, flags))).make_task().probe("beyond", 300, 0)
    assert np.mean(served(tmp_path, **pairs.inputs()).argmax(axis=1) == pairs.answers) > 0.92


def test_a_sprite_run_starts_from_its_vae_and_resumes_without_it(tmp_path):
    """At a rate of 0 the encoder's weights stay those that it was given."""
    keys = ("pretrain_steps=3", "learning_rate=0", "validation_size=8", "test_size=8")
    flags = [*(f"--set={key}" for key in keys), "--attribute", "color", "--out", str(tmp_path)]
    job = sprites.plan([*flags, "--steps", "2"])
    job.run(export=False)
    vae, model = (
        newest_model(RunFolder(path)).get_layer("encoder").get_weights()
        for path in (tmp_path / "pretraining", tmp_path)
    )
    np.testing.assert_array_equal(model[0], vae[0])
    np.testing.assert_array_equal(model[-2], vae[-2][:, :10])
    (tmp_path / "pretraining").rename(tmp_path / "elsewhere")
    stored = read(tmp_path / "config.json")
    stored["data"]["pretrain_fingerprint"] = "other pictures"
    del stored["settings"]["learning_rate"]
    assert [x.split()[0] for x in job.config.conflicts(stored)] == [
        "settings.learning_rate",
        "data.pretrain_fingerprint",
    ]
    assert sprites.plan([*flags, "--steps", "4"]).run(export=False)["steps"] == 4
    assert not (tmp_path / "pretraining").exists()


@pytest.mark.slow
def test_a_vae_and_its_model_share_three_replicas(tmp_path):
    keys = [f"--set={key}=6" for key in ("pretrain_steps", "validation_size", "test_size")]
    flags = ("--replicas", 3, "--batch-size", 12, "--steps", 2, "--out", tmp_path)
    finish("training.sprites", *flags, *keys)
    assert read(tmp_path / "results.json")["replicas"] == 3


def test_the_vaes_objective():
    pictures = TintedSprites(sprites.open_gallery("generated").sprites)
    task = VaeTask(pictures, None, EncoderSettings(beta=4), coarse=False)
    rng, labels = np.random.default_rng(0), task.held_out("val", [0, 1]).labels
    logits, mean, log_variance = (
        rng.normal(size=x).astype("f") for x in ((2, 64, 64), *[(2, 3)] * 2)
    )
    found = task.measure({"ink": logits, "mean": mean, "log_variance": log_variance}, labels)
    ink, p, deviation = (
        1 - labels["pictures"] / 255,
        1 / (1 + np.exp(-logits)),
        np.exp(log_variance / 2),
    )
    errors = -(ink * np.log(p) + (1 - ink) * np.log(1 - p)).sum(axis=(1, 2))
    divergence = (-np.log(deviation) + (deviation**2 + mean**2) / 2 - 0.5).sum(axis=1)
    np.testing.assert_allclose(found.objective, errors + 4 * divergence, rtol=1e-5)


def test_warm_up_and_the_cosine():
    settings = LoopSettings(learning_rate=8, schedule="cosine", warmup_epochs=2)
    rates = [learning_rate(settings, *x) for x in ((0, 0.5), (0, 2), (1 / 3, 9), (1, 9))]
    assert rates == pytest.approx([2, 8, 6, 0])
