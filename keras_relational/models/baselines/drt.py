"""The Dynamic Residual Tree (Zhang et al., 2019), on a layout that it predicts."""

import keras
import numpy as np
from keras import ops

from keras_relational.layers import PanelEncoder
from keras_relational.layers.base import Tensor

#: Each RAVEN layout's labels: root, structure, then each component and its arrangement.
TREES = (
    ("Scene", "Singleton", "Grid", "Center_Single"),
    ("Scene", "Singleton", "Grid", "Distribute_Four"),
    ("Scene", "Singleton", "Grid", "Distribute_Nine"),
    ("Scene", "Left_Right", "Left", "Left_Center_Single", "Right", "Right_Center_Single"),
    ("Scene", "Up_Down", "Up", "Up_Center_Single", "Down", "Down_Center_Single"),
    ("Scene", "Out_In", "Out", "Out_Center_Single", "In", "In_Center_Single"),
    ("Scene", "Out_In", "Out", "Out_Center_Single", "In", "In_Distribute_Four"),
)
LABELS = tuple(dict.fromkeys(label for tree in TREES for label in tree))
_NODES = 6
_LABEL_WIDTHS = {"paper": 300, "compact": 32}


def predict_layouts(context: Tensor) -> Tensor:
    """Returns the logits of the layouts, in the order of `TREES`."""
    return PanelEncoder(
        filters=(16, 32),
        units=(64, len(TREES)),
        kernel_sizes=(5, 2),
        strides=(5, 2),
        downsample=2,
        stack_panels=True,
        kernel_initializer="he_uniform",
        name="layout_encoder",
    )(context)


def add_tree(features: Tensor, layouts: Tensor, size: str) -> Tensor:
    """Passes `features` from the leaves to the root, and adds the result to them.

    A node's label is the mean of the layouts' labels there, weighted by their probabilities, and
    the second branch counts as much as it is likely to exist.
    """
    table = np.zeros((len(TREES), _NODES, len(LABELS)), "float32")
    for row, tree in zip(table, TREES, strict=True):
        row[range(len(tree)), [LABELS.index(label) for label in tree]] = 1
    shares = ops.matmul(keras.layers.Softmax()(layouts), table.reshape(len(TREES), -1))
    shares = ops.reshape(shares, (-1, _NODES, len(LABELS)))
    width = _LABEL_WIDTHS[size]
    labels = keras.layers.Dense(width, use_bias=False, name="label_embeddings")(shares)
    labels = keras.layers.Dense(width, name="label_projection")(labels)
    leaf, middle, merge, root = (
        keras.layers.Dense(features.shape[-1], activation="relu", name=f"tree_{name}")
        for name in ("leaf", "middle", "merge", "root")
    )

    def node(layer: keras.layers.Dense, place: int, below: Tensor) -> Tensor:
        return layer(keras.layers.Concatenate()([labels[:, place], below]))

    first, second = (node(middle, place, node(leaf, place + 1, features)) for place in (2, 4))
    second = keras.layers.Multiply()([second, ops.sum(shares[:, 4], axis=-1, keepdims=True)])
    top = node(root, 0, node(merge, 1, keras.layers.Add()([first, second])))
    return keras.layers.Add(name="tree")([features, top])
