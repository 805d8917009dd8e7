"""The moment encoder, the models on pairs of sprites, and the β-VAE."""

import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_relational import layers, models
from tests.library.cases import assert_close, randomize

PEAKS, ACROSS = [0, 9], [1, 10]


def measured(picture):
    """Returns a picture's own nine moments, and then the six of one map."""
    layer = layers.MomentEncoder((1,), (15,), kernel_initializer="ones")
    layer.build((None, 1, 32, 32))
    layer.head.set_weights([np.eye(15), np.zeros(15)])
    return layer(picture).numpy()[0, 0]


def moments(top, left, height, width, ink):
    picture = np.full((1, 1, 32, 32), 255, np.uint8)
    picture[..., top : top + height, left : left + width] -= ink
    return measured(picture)


sides, places, inks = st.integers(3, 10), st.integers(4, 12), st.integers(40, 127)


@given(places, places, sides, sides, inks)
def test_the_moments_of_a_rectangle(top, left, height, width, ink):
    """Lengths are in eighths of the picture, and n equal pixels have a variance of (n² - 1)/12."""
    short, long = (((n**2 - 1) / 12) ** 0.5 for n in sorted((height, width)))
    lengths = [left + width / 2 - 16, top + height / 2 - 16, long, short, (height * width) ** 0.5]
    y, x = np.mgrid[:height, :width]
    fourth = np.mean(((x - x.mean()) ** 2 + (y - y.mean()) ** 2) ** 2)
    expected = [ink / 256, *(x / 4 for x in [*lengths, 0, 0, fourth**0.25])]
    np.testing.assert_allclose(moments(top, left, height, width, ink)[:9], expected, atol=5e-3)


@given(places, places, sides, sides, inks)
def test_a_shift_moves_centres_alone_and_ink_scales_peaks_alone(top, left, height, width, ink):
    expected = moments(top, left, height, width, ink)
    expected[PEAKS] *= 2
    expected[ACROSS] += 1
    np.testing.assert_allclose(moments(top, left + 4, height, width, 2 * ink), expected, atol=5e-3)


def test_the_skew_of_two_unequal_dots():
    """They lie 1 to the left of their centre and 3 to the right, with weights 3/4 and 1/4."""
    picture = np.full((1, 1, 32, 32), 255, np.uint8)
    picture[..., 9, [4, 20]] = 255 - 240, 255 - 80
    assert measured(picture)[6:8] == pytest.approx([(27 - 3) / (9 + 3), 0], abs=5e-3)


def test_a_blank_picture_is_finite():
    assert np.isfinite(moments(0, 0, 0, 0, 0)).all()


def test_the_papers_pair_model_has_the_widths_of_appendix_c():
    model = models.build_pair_model("comparator", "cnn", hidden=4)
    assert [tuple(w.shape[-2:]) for w in model.weights if w.name == "kernel"] == [
        *[(1, 32), (32, 32), (32, 64), (64, 64), (4 * 4 * 64, 256), (256, 10)],
        *[(10, 1), (1, 4), (4, 3)],
    ]


@pytest.mark.parametrize("name, same", [("comparator", True), ("mlp", False)])
def test_only_the_comparator_ignores_a_shift_of_both_objects(name, same):
    model = randomize(models.build_pair_model(name, None))
    a, b, shift = np.random.default_rng(0).normal(size=(3, 5, 10))
    before, after = (model({"first": a + x, "second": b + x}) for x in (0, 5 * shift))
    assert np.allclose(before, after, atol=1e-4) == same


@pytest.mark.parametrize("encoder", ["moments", "cnn"])
def test_a_copied_encoder_gives_the_posterior_mean(encoder):
    model = models.build_pair_model(encoder=encoder)
    vae = randomize(models.build_vae(model))
    pictures = np.random.default_rng(0).integers(256, size=(3, 64, 64), dtype="uint8")
    models.copy_encoder(vae, model)
    outputs = vae({"pictures": pictures})
    assert_close(model.get_layer("encoder")(pictures[:, None])[:, 0], outputs["mean"])
    assert outputs["ink"].shape == (3, 64, 64)
    with pytest.raises(ValueError, match="with 10 latents"):
        models.copy_encoder(vae, models.build_pair_model(encoder=encoder, latents=4))


def test_the_vae_samples_from_its_posterior_in_training_only():
    keras.utils.set_random_seed(0)
    sample = models.build_vae(models.build_pair_model()).get_layer("sample")
    posterior = [np.full((4000, 10), value, "float32") for value in (2, np.log(9))]
    drawn = sample(posterior, training=True).numpy()
    assert (drawn.mean(), drawn.std()) == pytest.approx((2, 3), abs=0.05)
    assert_close(sample(posterior), posterior[0], 0)


def test_a_model_without_an_encoder_gets_no_vae():
    with pytest.raises(ValueError, match="named 'encoder'"):
        models.build_vae(models.build_set_model())
