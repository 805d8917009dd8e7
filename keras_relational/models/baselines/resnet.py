"""ResNet-50 (Barrett et al., 2018) and ResNet-18, alone or with DRT (Zhang et al., 2019)."""

import keras

from keras_relational.layers import MLP
from keras_relational.layers.base import Tensor
from keras_relational.models.baselines import drt, stacking, trunks
from keras_relational.models.perception import puzzle_inputs

#: The side of a panel at `paper` size.
SIDE = 224
_TRUNKS = {"resnet18": trunks.resnet18, "resnet50": trunks.resnet50, "resnet_drt": trunks.resnet18}


def build(name: str, size: str, rule_bits: int, attribute_bits: int) -> keras.Model:
    """See `keras_relational.models.build`. It takes exactly 8 candidates and sees all at once."""
    inputs, panels = puzzle_inputs(candidates=8)
    maps = stacking.panel_maps(panels, size, SIDE)
    x, layouts = _TRUNKS[name](stacking.as_channels(maps), size), None
    attributes = stacking.read_attributes(size, maps, x, attribute_bits)
    if name == "resnet_drt":
        layouts = drt.predict_layouts(inputs["context"])
        x = drt.add_tree(x, layouts, size)
    return stacking.choose_among_eight(
        f"{name}_{size}", inputs, judge(x, size), rule_bits, attributes, layouts
    )


def judge(features: Tensor, size: str) -> Tensor:
    """The dense layer between a trunk and the outputs."""
    units, dropout = (512, 0.5) if size == "paper" else (128, 0.0)
    return MLP((units,), activate_final=True, dropout=dropout, name="judge")(features)
