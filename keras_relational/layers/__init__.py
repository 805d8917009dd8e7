"""Comparators, relation networks and the parts around them, for any Keras backend."""

from keras_relational.layers.comparator_attention import ComparatorAttention
from keras_relational.layers.context_normalization import ContextNormalization
from keras_relational.layers.grid_comparator import GridComparator
from keras_relational.layers.line_comparator import LineComparator
from keras_relational.layers.low_dim_comparator import LowDimComparator
from keras_relational.layers.low_dim_projection import LowDimProjection
from keras_relational.layers.mlp import MLP, ResidualMLP
from keras_relational.layers.moment_encoder import MomentEncoder
from keras_relational.layers.pairwise_relation import PairwiseRelation
from keras_relational.layers.panel_encoder import PanelEncoder
from keras_relational.layers.position_tags import PositionTags
from keras_relational.layers.row_column_comparator import RowColumnComparator
from keras_relational.layers.rule_comparator import RuleComparator
from keras_relational.layers.soft_histogram import SoftHistogram
from keras_relational.layers.triple_relation import TripleRelation
from keras_relational.layers.window_sampler import WindowSampler

__all__ = [
    "MLP",
    "ComparatorAttention",
    "ContextNormalization",
    "GridComparator",
    "LineComparator",
    "LowDimComparator",
    "LowDimProjection",
    "MomentEncoder",
    "PairwiseRelation",
    "PanelEncoder",
    "PositionTags",
    "ResidualMLP",
    "RowColumnComparator",
    "RuleComparator",
    "SoftHistogram",
    "TripleRelation",
    "WindowSampler",
]
