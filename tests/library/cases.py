"""One or more settings of every public layer, for the harness."""

from dataclasses import dataclass

import keras
import numpy as np

from keras_relational import layers

PUZZLE = [(8, 5), (None, 5)]


@dataclass(frozen=True)
class Case:
    cls: type
    settings: dict
    #: The inputs' shapes without the batch axis. None is a free axis.
    shapes: list
    dtype: str = "float32"
    masked: bool = False
    #: Whether the inputs mark sets of values, and so lie between 0 and 1.
    sets: bool = False

    @property
    def for_puzzles(self):
        """Whether it takes pictures, or a context of 8 panels."""
        return self.dtype == "uint8" or self.shapes[0][0] in (8, 16)

    def layer(self, **extra):
        return self.cls(**self.settings, **extra)

    def pack(self, inputs):
        return inputs if len(inputs) > 1 else inputs[0]

    def data(self, batch=4, free=3):
        rng = np.random.default_rng(batch)
        shapes = [(batch, *(size or free for size in shape)) for shape in self.shapes]
        if self.dtype == "uint8":
            return self.pack([rng.integers(256, size=shape, dtype="uint8") for shape in shapes])
        arrays = [rng.normal(size=shape).astype("float32") for shape in shapes]
        if self.sets:
            arrays = [rng.random(shape, "float32") for shape in shapes]
        if self.masked:
            arrays[0][0, -1] = 0
        return self.pack(arrays)

    def model(self, layer=None):
        inputs = [
            keras.Input(shape, dtype=self.dtype, name=f"x{index}")
            for index, shape in enumerate(self.shapes)
        ]
        passed = [keras.layers.Masking()(x) if self.masked else x for x in inputs]
        return keras.Model(self.pack(inputs), (layer or self.layer())(self.pack(passed)))


CASES = {
    "projection": Case(
        layers.LowDimProjection,
        {"num_projections": 3, "projection_dim": 2, "use_bias": True},
        [(None, 5)],
    ),
    "comparator": Case(layers.LowDimComparator, {}, [(None, 1, 5), (1, None, 5)]),
    "comparator_own_networks": Case(
        layers.LowDimComparator,
        {
            "num_projections": 3,
            "projection_dim": 2,
            "comparison": "concat",
            "comparator_units": (4, 2),
            "combiner_units": (6, 3),
            "kernel_regularizer": "l2",
        },
        [(None, 5), (1, 5)],
    ),
    "comparator_shared": Case(
        layers.LowDimComparator,
        {
            "comparison": "absolute",
            "comparator_units": (4, 2),
            "share_comparator": True,
            "combiner_units": (6, 6, 3),
            "residual_combiner": True,
            "activation": "tanh",
            "projection_initializer": "orthogonal",
        },
        [(5,), (5,)],
    ),
    "comparator_antisymmetric": Case(
        layers.LowDimComparator,
        {"num_projections": 2, "combiner_units": (6, 1), "antisymmetric": True},
        [(None, 5), (1, 5)],
    ),
    "attention": Case(
        layers.ComparatorAttention,
        {"units": 3, "num_projections": 2, "comparator_units": (4, 2), "hidden_units": (5,)},
        [(None, 5)],
        masked=True,
    ),
    "context_normalization": Case(
        layers.ContextNormalization, {"epsilon": 1e-3}, [(None, 5)], masked=True
    ),
    "mlp": Case(
        layers.MLP,
        {"units": (6, 3), "normalization": "layer", "dropout": 0.1, "activate_final": True},
        [(None, 5)],
    ),
    "residual_mlp": Case(layers.ResidualMLP, {"units": (6, 6, 3)}, [(5,)]),
    "pairwise": Case(layers.PairwiseRelation, {"units": (6, 3)}, [(None, 5)]),
    "pairwise_masked": Case(
        layers.PairwiseRelation,
        {"units": (6, 3), "pooling": "mean", "per_object": True, "include_self": False},
        [(None, 5)],
        masked=True,
    ),
    "tags": Case(layers.PositionTags, {"scale": 3.0}, PUZZLE),
    "row_column": Case(
        layers.RowColumnComparator,
        {"pair_projections": 4, "pair_units": (6, 6, 3), "line_projections": 5, "line_units": (4,)},
        PUZZLE,
    ),
    "row_column_per_projection": Case(
        layers.RowColumnComparator,
        {
            "pair_projections": 4,
            "pair_units": (6, 3),
            "line_projections": 2,
            "line_units": (4,),
            "per_projection": True,
            "projection_initializer": "identity",
            "return_lines": True,
        },
        PUZZLE,
    ),
    "lines": Case(
        layers.LineComparator,
        {"projections": 3, "line_units": 4, "judge_units": 6, "summary_units": 7, "columns": True},
        PUZZLE,
    ),
    "grid": Case(
        layers.GridComparator, {"units": 4, "products": True}, [(8, 2, 3), (None, 2, 3)], sets=True
    ),
    "histogram": Case(layers.SoftHistogram, {"bins": 4}, [(None, 3, 2), (None, 3)], sets=True),
    "rules": Case(
        layers.RuleComparator,
        {"relations": 3, "value_units": 4, "units": 6, "columns": True, "absolute": True},
        [(8, 2, 7), (None, 2, 7)],
        sets=True,
    ),
    "windows": Case(
        layers.WindowSampler,
        {"windows": [(4, 4, 8), (8.5, 7, 15), (4, 12, 8), (1, 14.5, 5)], "side": 4},
        [(16, 16)],
    ),
    "triples": Case(
        layers.TripleRelation,
        {"units": (6, 3), "normalization": "batch", "dropout": 0.5},
        [*PUZZLE, (4,)],
    ),
    "triples_per_feature": Case(
        layers.TripleRelation,
        {"units": (6, 3), "per_feature": True, "other_weight": 0.1},
        [*PUZZLE, (5, 2)],
    ),
    "encoder": Case(
        layers.PanelEncoder,
        {
            "filters": (4, 6),
            "units": (8, 3),
            "kernel_sizes": (4, 2),
            "strides": (4, 1),
            "spatial_channels": 2,
        },
        [(None, 16, 16)],
        dtype="uint8",
    ),
    "encoder_magnitudes": Case(
        layers.PanelEncoder,
        {"filters": (4,), "units": (3,), "downsample": 2, "magnitudes": 20},
        [(None, 8, 8)],
        dtype="uint8",
    ),
    "moments": Case(
        layers.MomentEncoder, {"filters": (3, 2), "units": (4,)}, [(None, 12, 16)], dtype="uint8"
    ),
    "encoder_stacked": Case(
        layers.PanelEncoder,
        {
            "filters": (4, 4),
            "units": (3,),
            "padding": "same",
            "downsample": 2,
            "stack_panels": True,
            "activate_final": True,
            "normalization": "batch",
        },
        [(8, 16, 16)],
        dtype="uint8",
    ),
}


def randomize(layer, seed=0):
    """Moves every weight off its start, so that zero biases and unit variances hide nothing."""
    rng = np.random.default_rng(seed)
    for weight in layer.weights:
        value = rng.normal(0, 0.4, weight.shape)
        weight.assign(0.5 + np.abs(value) if "variance" in weight.name else value)
    return layer


def assert_close(found, expected, tolerance=1e-4):
    pairs = zip(keras.tree.flatten(found), keras.tree.flatten(expected), strict=True)
    for a, b in pairs:
        a, b = (keras.ops.convert_to_numpy(x).astype("float32") for x in (a, b))
        assert a.shape == b.shape
        np.testing.assert_allclose(a, b, atol=tolerance * max(1, np.abs(b).max()), equal_nan=False)


def save_with_call(model, inputs, folder, name):
    """Writes `name.keras`, and beside it the inputs and what the model makes of them."""
    model.save(folder / f"{name}.keras")
    arrays = {}
    for role, values in (("input", inputs), ("output", model(inputs))):
        arrays |= {f"{name}/{role}/{i}": x for i, x in enumerate(keras.tree.flatten(values))}
    np.savez_compressed(folder / f"{name}.npz", **arrays)


def stored_call(path, model):
    """Returns the inputs and outputs stored for a `.keras` file. The oldest share one npz file."""
    own = path.with_suffix(".npz")
    with np.load(own if own.exists() else path.parent.parent / "expected-v1.npz") as stored:
        inputs, outputs = (
            [stored[key] for key in stored if key.startswith(f"{path.stem}/{role}/")]
            for role in ("input", "output")
        )
    return keras.tree.pack_sequence_as(model.input, inputs), outputs
