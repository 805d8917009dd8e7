"""The slot model for data without attribute labels: its features have no names."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_relational.layers import MLP, LineComparator, WindowSampler
from keras_relational.layers.base import Tensor, register
from keras_relational.layers.mlp import normalization_layer
from keras_relational.models.perception import perceive, spread_biases
from keras_relational.models.slots.families import COMPONENTS, FAMILIES, GRIDS
from keras_relational.models.slots.readers import INK_SCALE, OVERVIEW_SIDE, SIDE, WHOLE, ink_of

_WINDOW_SIDE, _UNITS = 20, 96
_FEATURES = {"raven": 12, "pgm": 24}
#: How many of PGM's features are also averaged over the shapes, and how many describe its lines.
_AVERAGED, _LINE_FEATURES = 8, 24
#: Ink of an eighth or more is solid in a silhouette.
_SOLID = 8


def _ring_filters() -> tuple[np.ndarray, np.ndarray]:
    """Returns a window's means over thin rings, and its complex harmonics around wider ones."""
    y, x = (np.mgrid[:_WINDOW_SIDE, :_WINDOW_SIDE] + 0.5 - _WINDOW_SIDE / 2).reshape(2, -1)

    def ring(radius: float, width: float) -> np.ndarray:
        weights = (1 - np.abs(np.hypot(y, x) - radius) / width).clip(0)
        return weights / weights.sum()

    means = [ring(radius + 0.7, 1) for radius in range(12)]
    waves = [
        ring(2.5 + 1.5 * step, 1.5) * np.exp(1j * harmonic * np.arctan2(y, x))
        for harmonic in (1, 2, 3, 4, 5, 6, 8)
        for step in range(6)
    ]
    return np.array(means).T, np.array(waves).T


_MEANS, _WAVES = _ring_filters()
_FILTERS = np.hstack([_MEANS, _WAVES.real, _WAVES.imag]).astype(np.float32)
_RINGS = _MEANS.shape[1] + _WAVES.shape[1]


@register
class LatentReader(keras.layers.Layer):
    """Describes each slot by a few numbers and a gate, and pools them over the slots.

    A window is first measured along rings around its centre: the mean ink, and the strength
    of each harmonic. These do not change when a shape turns, and they tell its corners,
    its radius and whether it is centred. From raw pixels, answers alone teach that slowly.

    Returns:
        Standardised features `(batch, panels, features)`.
    """

    def __init__(self, family: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.family, self._slots = family, len(FAMILIES[family].windows)
        if family == "raven":
            grids = [slots for component in GRIDS for slots in component]
            self._width = 2 * _FEATURES[family] + sum(1 + len(slots) for slots in grids)
        else:
            self._width = _FEATURES[family] + _AVERAGED + 1 + self._slots + _LINE_FEATURES

    def build(self, input_shape: Any) -> None:
        def built(layer: keras.layers.Layer, *shape: int) -> Any:
            layer.build((None, *shape))
            return layer

        policy, pgm = {"dtype": self.dtype_policy}, self.family == "pgm"
        hidden: dict[str, Any] = {
            "kernel_initializer": "he_uniform",
            "normalization": "batch" if pgm else "none",
        }
        windows = FAMILIES[self.family].windows
        self.sampler = built(WindowSampler(windows, _WINDOW_SIDE, **policy), SIDE, SIDE)
        self.ring_norm = built(normalization_layer("batch", **policy), 2 * _RINGS)
        network = MLP((_UNITS, _UNITS), activate_final=True, **hidden, **policy)
        self.slot_network = built(network, 2 * (_RINGS + pgm * _WINDOW_SIDE**2))
        self.slot_bias = self.add_weight((self._slots, _UNITS), "zeros", name="slot_bias")
        self.slot_head = built(keras.layers.Dense(1 + _FEATURES[self.family], **policy), _UNITS)
        if pgm:
            self.overview = built(WindowSampler(WHOLE, OVERVIEW_SIDE, **policy), SIDE, SIDE)
            network = MLP((_UNITS, _LINE_FEATURES), **hidden, **policy)
            self.line_network = built(network, 2 * OVERVIEW_SIDE**2)
        standardise = normalization_layer("batch", center=False, scale=False, **policy)
        self.standardise = built(standardise, self._width)

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        ink, pgm = ink_of(inputs, self.compute_dtype), self.family == "pgm"
        views = _views(ops.reshape(self.sampler(ink), (-1, _WINDOW_SIDE**2)))
        seen = self.ring_norm(ops.concatenate(list(map(_rings, views)), -1), training=training)
        if pgm:
            # PGM's shapes never turn, so their pixels help too.
            seen = ops.concatenate([seen, *views], axis=-1)
        product = self.slot_network.partial_product(seen, 0)
        product = ops.reshape(product, (-1, self._slots, _UNITS)) + self.slot_bias
        read = self.slot_head(self.slot_network.from_product(product, training=training))
        gates, features = ops.sigmoid(read[..., 0]), read[..., 1:]
        if pgm:
            whole = ops.concatenate(_views(self.overview(ink)[:, 0]), axis=-1)
            pooled = [ops.max(features, axis=1), _mean(features[..., :_AVERAGED], gates)]
            pooled += [*_places(gates), self.line_network(whole, training=training)]
        else:
            pooled = [_mean(features[:, part], gates[:, part]) for part in COMPONENTS]
            for slots in (slots for component in GRIDS for slots in component):
                pooled += _places(gates[:, slots.start : slots.stop])
        described = self.standardise(ops.concatenate(pooled, axis=-1), training=training)
        return ops.reshape(described, (-1, ops.shape(inputs)[1], self._width))

    def compute_output_shape(self, input_shape: Any) -> Any:
        return (*input_shape[:2], self._width)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "family": self.family}


def _views(samples: Tensor) -> list[Tensor]:
    """Returns the ink and its silhouette."""
    ink = samples * INK_SCALE
    return [ink, ops.minimum(ink * _SOLID, 1)]


def _rings(windows: Tensor) -> Tensor:
    measured = ops.matmul(windows, ops.cast(_FILTERS, windows.dtype))
    means, real, imaginary = ops.split(measured, [_MEANS.shape[1], _RINGS], axis=-1)
    # The second root keeps a faint outline's harmonics near those of a filled shape.
    strength = ops.sqrt(ops.sqrt(real * real + imaginary * imaginary + 1e-6))
    return ops.concatenate([means, strength], axis=-1)


def _mean(features: Tensor, gates: Tensor) -> Tensor:
    return ops.sum(features * gates[..., None], axis=1) / (ops.sum(gates, 1, keepdims=True) + 0.1)


def _places(gates: Tensor) -> list[Tensor]:
    return [ops.sum(gates, axis=1, keepdims=True), gates]


def build(family: str, rule_bits: int, attribute_bits: int) -> keras.Model:
    """See `keras_relational.models.build`."""
    seen, pgm = perceive(LatentReader(family, name="reader"), attribute_bits), family == "pgm"
    logits, summary = LineComparator(
        line_units=16 * pgm, columns=pgm, bias_initializer=spread_biases(), name="reasoner"
    )([seen.context, seen.candidates])
    # Softmax ignores an offset that all scores share. Left free, it drifts until bfloat16 can no
    # longer tell the scores apart.
    logits = keras.layers.ActivityRegularization(l2=1e-4, name="anchor")(logits)
    rules = MLP((rule_bits,), name="rule_head")(summary) if rule_bits else None
    return seen.finish(f"latent_{family}", logits, rules)
