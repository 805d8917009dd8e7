"""What the solvers share: their inputs, the compact encoder and the heads."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import keras
from keras import ops

from keras_relational.layers import MLP, PanelEncoder
from keras_relational.layers.base import Tensor
from keras_relational.layers.mlp import normalization_layer

_SIDE = 160
_COMPACT_FEATURES = 64
#: Compact features are standardised, and would drown a position tag of 1.
TAG_SCALES = {"compact": 6.0, "paper": 1.0}


def spread_biases() -> keras.Initializer:
    """Starts biases apart. With zero biases, a ReLU network cannot yet tell levels apart."""
    return keras.initializers.RandomUniform(-0.5, 0.5)


@dataclass(frozen=True)
class Perception:
    """The symbolic front half of a solver."""

    inputs: dict[str, Tensor]
    context: Tensor
    candidates: Tensor
    attributes: Tensor | None

    def finish(self, name: str, logits: Tensor, rules: Tensor | None) -> keras.Model:
        return finish(name, self.inputs, logits, rules, self.attributes)


def finish(
    name: str,
    inputs: dict[str, Tensor],
    logits: Tensor,
    rules: Tensor | None,
    attributes: Tensor | None,
) -> keras.Model:
    """Makes the model. Each output's layer takes its name, and so does its loss."""
    if rules is None and attributes is None:
        return keras.Model(inputs, logits, name=name)
    outputs = {"logits": logits, "rules": rules, "attributes": attributes}
    named = {key: keras.layers.Identity(name=key)(x) for key, x in outputs.items() if x is not None}
    return keras.Model(inputs, named, name=name)


def score_each(
    relations: Tensor, units: Sequence[int], rule_bits: int, **options: Any
) -> tuple[Tensor, Tensor | None]:
    """Turns `(batch, n, features)` into logits, and rule logits summed over the candidates."""
    hidden = MLP(units, activate_final=True, name="judge", **options)(relations)
    logits = ops.squeeze(MLP((1,), name="scorer")(hidden), -1)
    if not rule_bits:
        return logits, None
    return logits, ops.sum(MLP((rule_bits,), name="rule_head")(hidden), axis=1)


def perceive(encoder: keras.layers.Layer, attribute_bits: int) -> Perception:
    """Embeds all panels with `encoder`. Attributes are read off by a linear head."""
    inputs, embeddings = _embed(encoder)
    attributes = None
    if attribute_bits:
        attributes = keras.layers.Dense(attribute_bits, name="attribute_head")(embeddings)
    return Perception(inputs, *_split(embeddings), attributes)


def perceive_compactly(
    attribute_bits: int, latents: int | None = None, magnitudes: int | None = None
) -> Perception:
    """Embeds all panels as a few features.

    With an attribute head, they run from 0 to 1 and the first are the attributes, so labels
    train the very numbers that are compared, as section 2.1 of the comparators paper allows.
    Without labels a sigmoid saturates for good, so the features are standardised instead.

    The strides leave a 7 x 7 map of 40-pixel windows, 20 pixels apart, which are centred on
    PGM's slots and on most of RAVEN's.
    """
    downsample = 2 if magnitudes else 1
    encoder = PanelEncoder(
        filters=(32, 64, 64, 128),
        units=(192, max(latents or _COMPACT_FEATURES, attribute_bits)),
        kernel_sizes=(10 // downsample, 2, 2, 1),
        strides=(10 // downsample, 2, 1, 1),
        downsample=downsample,
        magnitudes=magnitudes,
        spatial_channels=16,
        kernel_initializer="he_uniform",
        name="encoder",
    )
    inputs, embeddings = _embed(encoder)
    if attribute_bits:
        features = keras.layers.Activation("sigmoid", name="features")(embeddings)
        return Perception(inputs, *_split(features), embeddings[:, :, :attribute_bits])
    standardise = normalization_layer("batch", center=False, scale=False, name="features")
    return Perception(inputs, *_split(standardise(embeddings)), None)


def puzzle_inputs(candidates: int | None = None) -> tuple[dict[str, Tensor], Tensor]:
    """Returns a solver's inputs, and all their panels in one tensor."""
    inputs = {
        name: keras.Input((panels, _SIDE, _SIDE), dtype="uint8", name=name)
        for name, panels in (("context", 8), ("candidates", candidates))
    }
    return inputs, keras.layers.Concatenate(axis=1, name="panels")(list(inputs.values()))


def _embed(encoder: keras.layers.Layer) -> tuple[dict[str, Tensor], Tensor]:
    inputs, panels = puzzle_inputs()
    return inputs, encoder(panels)


def _split(panels: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the context, whose count the reshape makes known again, and the candidates."""
    return ops.reshape(panels[:, :8], (-1, 8, panels.shape[-1])), panels[:, 8:]
