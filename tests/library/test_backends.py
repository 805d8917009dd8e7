"""What TensorFlow saved gives the same outputs on the other backends, and trains there."""

import json

import keras
import numpy as np
import pytest

from keras_relational import models
from tests.helpers import FIXTURES, panels, succeed
from tests.library.cases import CASES, save_with_call
from tests.xla import UNOPTIMISED

LAYERS = FIXTURES / "layers-v1"


def assert_all_work(folder, backend, *options, but=()):
    command = ("-m", "tests.library.fresh_process", folder, *options)
    done = succeed(*command, KERAS_BACKEND=backend, XLA_FLAGS=UNOPTIMISED)
    verdicts = json.loads(done.stdout)
    assert verdicts.pop("backend") == backend
    assert set(verdicts) == {path.stem for path in folder.glob("*.keras")}
    assert all(verdicts.pop(name) != "ok" for name in but)
    failures = [f"{name}: {error}" for name, error in verdicts.items() if error != "ok"]
    assert not failures, "\n".join(failures)


def test_every_case_has_a_stored_file():
    assert set(CASES) <= {path.stem for path in LAYERS.glob("*.keras")}


@pytest.mark.parametrize("backend", ["torch", pytest.param("jax", marks=pytest.mark.slow)])
def test_every_layer(backend):
    """The first release saved a part of `SetAttention` under a name that torch reserves."""
    assert_all_work(LAYERS, backend, "fit", but=["set_attention"] if backend == "torch" else [])


@pytest.fixture(scope="module")
def every_model(tmp_path_factory):
    keras.utils.set_random_seed(0)
    folder, rng = tmp_path_factory.mktemp("models"), np.random.default_rng(0)
    both = np.stack([panels(0), panels(1)])
    for name, spec in models.SPECS.items():
        options = {"explain": True} if "explain" in spec.takes else {}
        model = models.build(name, family=(spec.families or ("raven",))[0], **options)
        side = model.input["context"].shape[2]
        cut = both[:, :, :side, :side]
        arrays = {
            "context": cut[:, :8],
            "candidates": cut[:, 8:],
            "context_count": np.int32([8, 3]),
        }
        save_with_call(model, {key: arrays[key] for key in model.input}, folder, name)
    members = {"values": np.float32(rng.random((2, 4))), "mask": np.arange(4) < [[4], [2]]}
    for name in models.SET_NAMES:
        save_with_call(models.build_set_model(name), members, folder, f"set-{name}")
    first, second = np.float32(rng.random((2, 4, 64, 64, 1)))
    pair = models.build_pair_model()
    save_with_call(pair, {"first": first, "second": second}, folder, "pair")
    save_with_call(models.build_vae(pair, 8), {"pictures": both[:, 0, :64, :64]}, folder, "vae")
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("backend, options", [("torch", ["fit"]), ("jax", [])])
def test_every_model(every_model, backend, options):
    """JAX would compile each training step for seconds, so it trains only the layers."""
    assert_all_work(every_model, backend, *options)
