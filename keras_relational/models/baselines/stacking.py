"""The baselines of Barrett et al. (2018) that stack a puzzle's panels, as channels or as steps."""

import math

import keras
from keras import ops

from keras_relational.layers import MLP
from keras_relational.layers.base import Tensor
from keras_relational.models.baselines import drt, trunks
from keras_relational.models.baselines.trunks import activated
from keras_relational.models.perception import (
    finish,
    linear_head,
    perceive,
    perceive_compactly,
    puzzle_inputs,
    score_each,
)

#: The side of a panel for the `paper` size of the ResNets that see all candidates.
_RESNET_SIDE = 224


def cnn_mlp(size: str, rule_bits: int, attribute_bits: int) -> keras.Model:
    """Reads all 16 panels as the channels of one picture."""
    convolutions, units = (4, 1500) if size == "paper" else (1, 256)
    inputs, panels = puzzle_inputs(candidates=8)
    maps = panel_maps(panels, size)
    x = as_channels(maps)
    for index in range(convolutions):
        x = activated(x, f"convolution_{index}", 64, 3, 2, "valid")
    x = judge(keras.layers.Flatten(data_format="channels_last")(x), units, size)
    attributes = read_attributes(size, maps, x, attribute_bits)
    return choose_among_eight(f"cnn_mlp_{size}", inputs, x, rule_bits, attributes)


def lstm(size: str, rule_bits: int, attribute_bits: int) -> keras.Model:
    """Reads the context, and then the candidates."""
    if size == "paper":
        embedded = perceive(_lstm_encoder, attribute_bits, candidates=8)
    else:
        embedded = perceive_compactly(attribute_bits, candidates=8)
    tagged = embedded.tagged(size)
    # Unrolled, its 16 steps are plain operations in every runtime.
    x = keras.layers.LSTM(96, unroll=True, name="reasoner")(keras.layers.Concatenate(1)(tagged))
    if size == "paper":
        x = keras.layers.Dropout(0.5)(x)
    return choose_among_eight(f"lstm_{size}", embedded.inputs, x, rule_bits, embedded.attributes)


def _lstm_encoder(panels: Tensor) -> Tensor:
    x = fold(panel_maps(panels, "paper"))
    for index in range(4):
        x = activated(x, f"convolution_{index}", 8, 3, 2, "valid")
    return ops.reshape(x, (-1, 16, math.prod(x.shape[1:])))


def resnet(name: str, size: str, rule_bits: int, attribute_bits: int) -> keras.Model:
    """ResNet-50, or from Zhang et al. (2019) ResNet-18, alone or with a Dynamic Residual Tree."""
    trunk = trunks.resnet50 if name == "resnet50" else trunks.resnet18
    inputs, panels = puzzle_inputs(candidates=8)
    maps = panel_maps(panels, size, _RESNET_SIDE)
    x, layouts = trunk(as_channels(maps), size), None
    attributes = read_attributes(size, maps, x, attribute_bits)
    if name == "resnet_drt":
        layouts = drt.predict_layouts(inputs["context"])
        x = drt.add_tree(x, layouts, size)
    x = judge(x, 512 if size == "paper" else 128, size)
    return choose_among_eight(f"{name}_{size}", inputs, x, rule_bits, attributes, layouts)


def context_blind(size: str, rule_bits: int, attribute_bits: int) -> keras.Model:
    """Sees the candidates alone, and so shows what they give away."""
    inputs, panels = puzzle_inputs(candidates=8)
    # Slicing the joined panels keeps `context` an input of every export.
    maps = panel_maps(panels[:, 8:], size, _RESNET_SIDE)
    if size == "paper":
        x = trunks.resnet50(as_channels(maps), size)
        attributes = read_attributes(size, maps, x, attribute_bits)
        x = judge(x, 512, size)
        return choose_among_eight("context_blind_paper", inputs, x, rule_bits, attributes)
    # Each candidate is set against their mean, so a giveaway is learned once, not for each place.
    mean = ops.mean(maps, axis=1)
    pictures = beside(mean, maps - ops.expand_dims(mean, 1))
    features = unfold(trunks.small_resnet(pictures, 32, (32, 64)), inputs["candidates"])
    attributes = read_attributes(size, maps, features, attribute_bits)
    if attributes is not None:
        # The unseen context gets even odds, which teach nothing.
        attributes = keras.layers.Concatenate(axis=1)([ops.zeros_like(attributes), attributes])
    logits, rules = score_each(features, (64,), rule_bits)
    return finish("context_blind_compact", inputs, logits, rules, attributes)


def wild_resnet(size: str, rule_bits: int, attribute_bits: int) -> keras.Model:
    """Makes one ResNet pass over the context and each candidate, for any number of them."""
    inputs, panels = puzzle_inputs()
    maps = panel_maps(panels, size)
    context = ops.reshape(maps[:, :8], (-1, 8, *maps.shape[2:]))
    pictures = beside(as_channels(context), maps[:, 8:])
    if size == "paper":
        features, units, dropout = trunks.resnet50(pictures, size), 512, 0.5
    else:
        features, units, dropout = trunks.small_resnet(pictures, 32, (32, 64)), 64, 0.0
    features = unfold(features, inputs["candidates"])
    if attribute_bits and size == "paper":
        # Each pass reads its 9 panels. The context's readings are averaged.
        read = keras.layers.Dense(9 * attribute_bits, name="attribute_head")(features)
        context = ops.reshape(ops.mean(read[:, :, attribute_bits:], 1), (-1, 8, attribute_bits))
        attributes = keras.layers.Concatenate(axis=1)([context, read[:, :, :attribute_bits]])
    else:
        attributes = read_attributes(size, maps, features, attribute_bits)
    logits, rules = score_each(features, (units,), rule_bits, dropout=dropout)
    return finish(f"wild_resnet_{size}", inputs, logits, rules, attributes)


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
    x = trunks.ink(panels)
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


def choose_among_eight(
    name: str,
    inputs: dict[str, Tensor],
    features: Tensor,
    rule_bits: int,
    attributes: Tensor | None,
    layouts: Tensor | None = None,
) -> keras.Model:
    """Makes the model that reads all 8 logits, and the rules, from one vector a puzzle."""
    rules = linear_head(features, rule_bits, "rule_head")
    return finish(name, inputs, linear_head(features, 8, "scorer"), rules, attributes, layouts)


def read_attributes(size: str, maps: Tensor, features: Tensor, bits: int) -> Tensor | None:
    """Reads each panel's own map. A `paper` size has none, so it reads the puzzle's features."""
    if not bits:
        return None
    if size == "compact":
        by_panel = ops.reshape(maps, (-1, math.prod(maps.shape[2:])))
        return unfold(linear_head(by_panel, bits, "attribute_head"), maps[..., 0])
    return ops.reshape(linear_head(features, 16 * bits, "attribute_head"), (-1, 16, bits))


def judge(features: Tensor, units: int, size: str) -> Tensor:
    """The dense layer between a trunk and the outputs."""
    dropout = 0.5 if size == "paper" else 0.0
    return MLP((units,), activate_final=True, dropout=dropout, name="judge")(features)
