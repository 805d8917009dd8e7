"""Models that compare the objects in two pictures (comparators paper, section 2.3, Appendix C)."""

import keras
from keras import ops

from keras_relational.layers import MLP, LowDimComparator, MomentEncoder, PanelEncoder, checks
from keras_relational.layers.base import Tensor
from keras_relational.models.perception import spread_biases

PAIR_NAMES = ("comparator", "mlp")
_SIDE = 64


def build_pair_model(
    name: str = "comparator",
    encoder: str | None = "moments",
    *,
    latents: int = 10,
    projection_dim: int = 1,
    comparison: str = "difference",
    hidden: int = 16,
) -> keras.Model:
    """Builds an untrained model that says how an attribute differs between two objects.

    It takes `{"first": (batch, 64, 64, 1), "second": (batch, 64, 64, 1)}`, from 0 for the
    background to 1. It returns logits `(batch, 3)`: the second's attribute is smaller, equal
    or larger.

    Args:
        name: `"comparator"`, with one projection, or the baseline `"mlp"`, 64, 64, 3.
        encoder: `"moments"`, a `MomentEncoder`; `"cnn"`, the paper's; or None for inputs that
            are embeddings already, `(batch, latents)`.
        latents: The width of the embeddings.
        projection_dim: The size of the comparator's projection.
        comparison: What the comparator is given; see `LowDimComparator`.
        hidden: The comparator's hidden width. The paper's is 4.

    Example:

    >>> build_pair_model("mlp", "cnn").output_shape
    (None, 3)
    """
    checks.one_of("name", name, PAIR_NAMES)
    shape = (_SIDE, _SIDE, 1) if encoder else (latents,)
    inputs = {key: keras.Input(shape, name=key) for key in ("first", "second")}
    first, second = _embed(inputs, encoder, latents) if encoder else inputs.values()
    if name == "mlp":
        logits = MLP((64, 64, 3), name="mlp")(keras.layers.Concatenate()([first, second]))
    else:
        logits = LowDimComparator(
            1,
            projection_dim,
            comparison,
            comparator_units=(hidden, 3),
            share_comparator=True,
            bias_initializer=spread_biases(),
            name="comparator",
        )([second, first])
    return keras.Model(inputs, logits, name=f"pair_{name}")


def _embed(inputs: dict[str, Tensor], kind: str, latents: int) -> tuple[Tensor, Tensor]:
    if checks.one_of("encoder", kind, ("moments", "cnn")) == "moments":
        encoder = MomentEncoder((8,), (latents,), kernel_initializer="he_uniform", name="encoder")
    else:
        encoder = PanelEncoder((32, 32, 64, 64), (256, latents), padding="same", name="encoder")
    both = [ops.reshape(x, (-1, 1, _SIDE, _SIDE)) for x in inputs.values()]
    # The encoders read dark ink on white.
    embedded = encoder(keras.layers.Rescaling(-255, 255)(keras.layers.Concatenate(axis=1)(both)))
    return embedded[:, 0], embedded[:, 1]
