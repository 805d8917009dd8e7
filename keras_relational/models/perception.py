"""What the solvers share: their inputs, the compact encoder and the heads."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import keras
from keras import ops

from keras_relational.layers import MLP, PanelEncoder, PositionTags
from keras_relational.layers.base import Tensor, normalization_layer

_SIDE = 160
COMPACT_FEATURES = 64
#: Compact features are standardised, and would drown a position tag of 1.
_TAG_SCALES = {"compact": 6.0, "paper": 1.0}

#: From `(batch, panels, 160, 160)` to `(batch, panels, features)`.
Encoder = Callable[[Tensor], Tensor]


def spread_biases() -> keras.Initializer:
    """Starts biases apart. With zero biases, a ReLU network cannot yet tell levels apart."""
    return keras.initializers.RandomUniform(-0.5, 0.5)


def flat(x: Tensor) -> Tensor:
    """Merges all axes but the first."""
    return ops.reshape(x, (-1, math.prod(x.shape[1:])))


def linear_head(x: Tensor, bits: int, name: str) -> Tensor | None:
    """Returns the logits of a label of this width, or None if the model has no such head."""
    return keras.layers.Dense(bits, name=name)(x) if bits else None


@dataclass(frozen=True)
class Perception:
    """The symbolic front half of a solver."""

    inputs: dict[str, Tensor]
    context: Tensor
    candidates: Tensor
    attributes: Tensor | None

    def tagged(self, size: str) -> list[Tensor]:
        """Returns the context and the candidates, each panel with the tag of its cell."""
        return PositionTags(scale=_TAG_SCALES[size], name="tags")([self.context, self.candidates])

    def finish(self, name: str, logits: Tensor, rules: Tensor | None) -> keras.Model:
        return finish(name, self.inputs, logits, rules, self.attributes)


def finish(
    name: str,
    inputs: dict[str, Tensor],
    logits: Tensor,
    rules: Tensor | None,
    attributes: Tensor | None,
    layouts: Tensor | None = None,
) -> keras.Model:
    """Makes the model. Each output's layer takes its name, and so does its loss."""
    if rules is None and attributes is None and layouts is None:
        return keras.Model(inputs, logits, name=name)
    outputs = {"logits": logits, "rules": rules, "attributes": attributes, "layouts": layouts}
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


def perceive(encoder: Encoder, attribute_bits: int, candidates: int | None = None) -> Perception:
    """Embeds all panels with `encoder`. Attributes are read off by a linear head."""
    inputs, panels = puzzle_inputs(candidates)
    embeddings = encoder(panels)
    attributes = linear_head(embeddings, attribute_bits, "attribute_head")
    return Perception(inputs, *_split(embeddings), attributes)


def compact_encoder(
    features: int, magnitudes: int | None = None, width: int = 32, name: str = "encoder"
) -> PanelEncoder:
    """Makes the compact models' encoder, whose first convolution has `width` filters.

    The strides leave a 7 x 7 map of 40-pixel windows, 20 pixels apart, which are centred on
    PGM's slots and on most of RAVEN's. In equal training time, that reads attributes better than
    the papers' four strides of 2.
    """
    downsample = 2 if magnitudes else 1
    return PanelEncoder(
        filters=(width, 2 * width, 2 * width, 4 * width),
        units=(6 * width, features),
        kernel_sizes=(10 // downsample, 2, 2, 1),
        strides=(10 // downsample, 2, 1, 1),
        downsample=downsample,
        magnitudes=magnitudes,
        spatial_channels=width // 2,
        kernel_initializer="he_uniform",
        name=name,
    )


def perceive_compactly(
    attribute_bits: int,
    latents: int | None = None,
    magnitudes: int | None = None,
    candidates: int | None = None,
) -> Perception:
    """Embeds all panels as a few features, with the compact encoder."""
    encoder = compact_encoder(max(latents or COMPACT_FEATURES, attribute_bits), magnitudes)
    return perceive_features(encoder, attribute_bits, candidates)


def perceive_features(
    encoder: Encoder, attribute_bits: int, candidates: int | None = None
) -> Perception:
    """Embeds all panels with `encoder`, as features that can be compared one by one.

    With an attribute head, they run from 0 to 1 and the first are the attributes, so labels
    train the very numbers that are compared, as section 2.1 of the comparators paper allows.
    Without labels a sigmoid saturates for good, so the features are standardised instead.
    """
    inputs, panels = puzzle_inputs(candidates)
    embeddings = encoder(panels)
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


def _split(panels: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the context, whose count the reshape makes known again, and the candidates."""
    return ops.reshape(panels[:, :8], (-1, 8, panels.shape[-1])), panels[:, 8:]
