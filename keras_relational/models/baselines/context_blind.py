"""The context-blind ResNet (Barrett et al., 2018), which shows what the candidates give away."""

import keras
from keras import ops

from keras_relational.models.baselines import resnet, stacking, trunks
from keras_relational.models.perception import finish, puzzle_inputs, score_each


def build(size: str, rule_bits: int, attribute_bits: int) -> keras.Model:
    """See `keras_relational.models.build`. It takes exactly 8 candidates and sees all at once."""
    return (_paper if size == "paper" else _compact)(rule_bits, attribute_bits)


def _paper(rule_bits: int, attribute_bits: int) -> keras.Model:
    inputs, panels = puzzle_inputs(candidates=8)
    # Slicing the joined panels keeps `context` an input of every export.
    maps = stacking.panel_maps(panels[:, 8:], "paper", resnet.SIDE)
    x = trunks.resnet50(stacking.as_channels(maps), "paper")
    attributes = stacking.read_attributes("paper", maps, x, attribute_bits)
    return stacking.choose_among_eight(
        "context_blind_paper", inputs, resnet.judge(x, "paper"), rule_bits, attributes
    )


def _compact(rule_bits: int, attribute_bits: int) -> keras.Model:
    """Sets each candidate against their mean, so a giveaway is learned once, not for each place."""
    inputs, panels = puzzle_inputs(candidates=8)
    maps = stacking.panel_maps(panels[:, 8:], "compact")
    mean = ops.mean(maps, axis=1)
    pictures = stacking.beside(mean, maps - ops.expand_dims(mean, 1))
    features = stacking.unfold(trunks.small_resnet(pictures, 32, (32, 64)), inputs["candidates"])
    attributes = None
    if attribute_bits:
        own = stacking.attributes_of_maps(maps, attribute_bits)
        # The unseen context gets even odds, which teach nothing.
        attributes = keras.layers.Concatenate(axis=1)([ops.zeros_like(own), own])
    logits, rules = score_each(features, (64,), rule_bits)
    return finish("context_blind_compact", inputs, logits, rules, attributes)
