"""Wild-ResNet (Barrett et al., 2018): one ResNet pass over the context and each candidate."""

import keras
from keras import ops

from keras_relational.layers.base import Tensor
from keras_relational.models.baselines import stacking, trunks
from keras_relational.models.perception import finish, puzzle_inputs, score_each


def build(size: str, rule_bits: int, attribute_bits: int) -> keras.Model:
    """See `keras_relational.models.build`."""
    inputs, panels = puzzle_inputs()
    maps = stacking.panel_maps(panels, size)
    context = ops.reshape(maps[:, :8], (-1, 8, *maps.shape[2:]))
    pictures = stacking.beside(stacking.as_channels(context), maps[:, 8:])
    if size == "paper":
        features, units, dropout = trunks.resnet50(pictures, size), 512, 0.5
    else:
        features, units, dropout = trunks.small_resnet(pictures, 32, (32, 64)), 64, 0.0
    features = stacking.unfold(features, inputs["candidates"])
    attributes = None
    if attribute_bits and size == "paper":
        attributes = _read_attributes(features, attribute_bits)
    elif attribute_bits:
        attributes = stacking.attributes_of_maps(maps, attribute_bits)
    logits, rules = score_each(features, (units,), rule_bits, dropout=dropout)
    return finish(f"wild_resnet_{size}", inputs, logits, rules, attributes)


def _read_attributes(features: Tensor, bits: int) -> Tensor:
    """Each pass reads its 9 panels. The context's readings are averaged."""
    read = keras.layers.Dense(9 * bits, name="attribute_head")(features)
    context = ops.reshape(ops.mean(read[:, :, bits:], axis=1), (-1, 8, bits))
    return keras.layers.Concatenate(axis=1)([context, read[:, :, :bits]])
