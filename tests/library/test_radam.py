import math

import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_relational.optimizers import RAdam


def published(theta, gradients, rate, beta_1, beta_2):
    """Algorithm 2 of Liu et al. (2020), in float64."""
    m = v = 0.0
    rho_inf = 2 / (1 - beta_2) - 1
    for t, g in enumerate(gradients, 1):
        v = beta_2 * v + (1 - beta_2) * g**2
        m = beta_1 * m + (1 - beta_1) * g
        m_hat = m / (1 - beta_1**t)
        rho = rho_inf - 2 * t * beta_2**t / (1 - beta_2**t)
        if rho > 4:
            r = math.sqrt((rho - 4) * (rho - 2) * rho_inf / ((rho_inf - 4) * (rho_inf - 2) * rho))
            theta = theta - rate * r * m_hat * np.sqrt((1 - beta_2**t) / v)
        else:
            theta = theta - rate * m_hat
        yield theta


@pytest.mark.parametrize("beta_1, beta_2", [(0.9, 0.999), (0.8, 0.99), (0.0, 0.9), (0.9, 0.5)])
@pytest.mark.parametrize("xla", [False, True])
def test_every_step_follows_the_published_rule(beta_1, beta_2, xla):
    gradients = np.random.default_rng(0).normal(0.5, 2, (60, 5)).astype("float32")
    variable, optimizer = keras.Variable(np.zeros(5), dtype="float32"), RAdam(0.1, beta_1, beta_2)
    optimizer.build([variable])
    step = tf.function(lambda g: optimizer.apply([g], [variable]), jit_compile=xla)
    expected = published(np.zeros(5), gradients.astype(float), 0.1, beta_1, beta_2)
    for gradient, theta in zip(gradients, expected, strict=True):
        step(gradient)
        np.testing.assert_allclose(variable.numpy(), theta, atol=5e-6)


def test_a_saved_model_goes_on_as_if_unbroken(tmp_path):
    """The embedding's gradient is sparse."""
    x, y = np.arange(8)[:, None] % 5, np.arange(8.0)[:, None, None]
    model = keras.Sequential([keras.Input((1,), dtype="int32"), keras.layers.Embedding(6, 1)])
    model.compile(RAdam(0.1, beta_2=0.9, epsilon=1e-3), "mse")
    first = model.fit(x, y, epochs=6, verbose=0).history["loss"][0]
    model.save(tmp_path / "model.keras")
    copy = keras.saving.load_model(tmp_path / "model.keras")
    for each in (model, copy):
        assert each.fit(x, y, epochs=3, shuffle=False, verbose=0).history["loss"][-1] < first
    np.testing.assert_allclose(copy.get_weights()[0], model.get_weights()[0], rtol=1e-6)


def test_bad_betas_are_named():
    with pytest.raises(ValueError, match="beta_2=1"):
        RAdam(beta_2=1)
