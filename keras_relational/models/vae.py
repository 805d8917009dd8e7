"""The β-VAE (Higgins et al., 2017) that pre-trains a model's encoder."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_relational.layers import MomentEncoder, PanelEncoder, checks
from keras_relational.layers.base import Tensor, register


@register
class GaussianSample(keras.layers.Layer):
    """Draws from `[mean, log_variance]` in training, and gives the mean otherwise."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.seeds = keras.random.SeedGenerator()

    def call(self, inputs: Sequence[Tensor], training: bool | None = None) -> Tensor:
        mean, log_variance = inputs
        if not training:
            return mean
        noise = keras.random.normal(ops.shape(mean), dtype=mean.dtype, seed=self.seeds)
        return mean + noise * ops.exp(log_variance / 2)

    def compute_output_shape(self, input_shape: Any) -> checks.Shape:
        return input_shape[0]


def build_vae(model: keras.Model, side: int | None = None) -> keras.Model:
    """Builds an untrained VAE with an encoder like that of `model`.

    It takes `{"pictures": (batch, height, width)}`, uint8 with 255 for white. It returns the
    posterior's `mean` and `log_variance`, and as `ink` the logits of each pixel's darkness.

    Args:
        model: It has a `PanelEncoder` or a `MomentEncoder` named `encoder`.
        side: The side of `ink`, a multiple of 8. By default it is the pictures' own.

    Example:

    >>> from keras_relational.models import build_pair_model
    >>> build_vae(build_pair_model(), side=32).output["ink"].shape
    (None, 32, 32)
    """
    original = _encoder_of(model)
    *hidden, latents = original.units
    encoder = type(original).from_config({**original.get_config(), "units": (*hidden, 2 * latents)})
    height, width = original.input_spec.axes[2], original.input_spec.axes[3]
    side = side or height
    if side % 8:
        raise checks.invalid("`side` must be a multiple of 8.", side=side)
    pictures = keras.Input((height, width), dtype="uint8", name="pictures")
    posterior = encoder(ops.expand_dims(pictures, 1))[:, 0]
    mean, log_variance = posterior[:, :latents], ops.clip(posterior[:, latents:], -12, 6)
    x = GaussianSample(name="sample")([mean, log_variance])
    for units in (256, 256, (side // 8) ** 2 * 32):
        x = keras.layers.Dense(units, "relu")(x)
    x = keras.layers.Reshape((side // 8, side // 8, 32))(x)
    x = keras.layers.Conv2DTranspose(
        32, 4, 2, "same", data_format="channels_last", activation="relu"
    )(x)
    # Each cell paints its own 4 x 4 pixels, and starts them nearly blank, as most pixels are.
    blank = keras.initializers.Constant(-3)
    x = keras.layers.Conv2DTranspose(
        1, 4, 4, "same", data_format="channels_last", bias_initializer=blank
    )(x)
    outputs = {"ink": ops.squeeze(x, -1), "mean": mean, "log_variance": log_variance}
    return keras.Model({"pictures": pictures}, outputs, name="vae")


def copy_encoder(vae: keras.Model, model: keras.Model) -> None:
    """Makes the encoder of `model` give the posterior mean of a VAE from `build_vae`."""
    source, target = _encoder_of(vae), _encoder_of(model)
    values, latents = source.get_weights(), target.units[-1]
    values[-2:] = [value[..., : value.shape[-1] // 2] for value in values[-2:]]
    if [value.shape for value in values] != [tuple(weight.shape) for weight in target.weights]:
        raise ValueError(
            f"The VAE's encoder, with {source.units[-1] // 2} latents, has other shapes than that "
            f"of {model.name}, with {latents}."
        )
    target.set_weights(values)


def _encoder_of(model: keras.Model) -> PanelEncoder | MomentEncoder:
    encoder = next((layer for layer in model.layers if layer.name == "encoder"), None)
    if not isinstance(encoder, PanelEncoder | MomentEncoder) or any(
        getattr(encoder, option, False) for option in ("activate_final", "stack_panels")
    ):
        raise ValueError(
            f"{model.name} has no `PanelEncoder` or `MomentEncoder` named 'encoder' that embeds "
            "each picture and ends in a linear layer."
        )
    return encoder
