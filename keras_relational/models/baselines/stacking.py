"""What the baselines share that read a puzzle's panels as the channels of one picture."""

import math

import keras
from keras import ops

from keras_relational.layers.base import Tensor
from keras_relational.models.baselines.residual import activated
from keras_relational.models.perception import finish


def fold(x: Tensor) -> Tensor:
    """Merges the first two axes."""
    return ops.reshape(x, (-1, *x.shape[2:]))


def unfold(x: Tensor, like: Tensor) -> Tensor:
    """Splits the first axis into the first two of `like`, which has rank 4."""
    if like.shape[1] is not None:
        return ops.reshape(x, (-1, like.shape[1], *x.shape[1:]))
    # A symbolic reshape cannot have two unknown sizes, so each row is fetched by its number.
    ones = ops.ones_like(ops.cast(like[:, :, 0, 0], "int32"))
    counts = ops.sum(ones, axis=1, keepdims=True)
    return ops.take(x, ops.cumsum(counts, axis=0) - counts + ops.cumsum(ones, axis=1) - ones, 0)


def panel_maps(panels: Tensor, size: str, side: int = 80) -> Tensor:
    """Returns `(batch, panels, height, width, channels)`.

    For `paper` that is the ink, `side` pixels wide. For `compact` it is 8 x 8 x 16 features, from
    two convolutions that all panels share.
    """
    x = ops.reshape(panels, (-1, *panels.shape[2:], 1))
    x = keras.layers.Rescaling(-1 / 256, 255 / 256, name="ink")(x)
    if size == "compact":
        x = activated(activated(x, "patches", 16, 10, 10, "valid"), "panel", 16, 2, 2, "valid")
    elif x.shape[1] % side:
        x = keras.layers.Resizing(side, side, data_format="channels_last")(x)
    else:
        x = keras.layers.AveragePooling2D(x.shape[1] // side, data_format="channels_last")(x)
    return unfold(x, panels)


def as_channels(maps: Tensor) -> Tensor:
    """Makes one picture of each puzzle's maps."""
    count, height, width, channels = maps.shape[1:]
    return ops.reshape(ops.transpose(maps, (0, 2, 3, 1, 4)), (-1, height, width, count * channels))


def beside(shared: Tensor, maps: Tensor) -> Tensor:
    """Makes one picture for each map, of its puzzle's `shared` picture and that map."""
    copies = ops.expand_dims(shared, 1) + ops.zeros_like(maps[..., :1])
    return fold(keras.layers.Concatenate()([copies, maps]))


def attributes_of_maps(maps: Tensor, bits: int) -> Tensor:
    """Reads each panel's attributes from its own map."""
    flat = ops.reshape(maps, (-1, math.prod(maps.shape[2:])))
    return unfold(keras.layers.Dense(bits, name="attribute_head")(flat), maps[..., 0])


def choose_among_eight(
    name: str,
    inputs: dict[str, Tensor],
    features: Tensor,
    rule_bits: int,
    attributes: Tensor | None,
    layouts: Tensor | None = None,
) -> keras.Model:
    """Makes the model that reads all 8 logits, and the rules, from one vector a puzzle."""
    rules = keras.layers.Dense(rule_bits, name="rule_head")(features) if rule_bits else None
    logits = keras.layers.Dense(8, name="scorer")(features)
    return finish(name, inputs, logits, rules, attributes, layouts)


def read_attributes(size: str, maps: Tensor, features: Tensor, bits: int) -> Tensor | None:
    """A `paper` size has no features for one panel, so it reads all 16 from the puzzle's."""
    if not bits:
        return None
    if size == "compact":
        return attributes_of_maps(maps, bits)
    flat = keras.layers.Dense(16 * bits, name="attribute_head")(features)
    return ops.reshape(flat, (-1, 16, bits))
