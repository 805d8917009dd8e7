"""The named inputs and outputs that a model is served with, and whether it is a solver."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import tensorflow as tf

from keras_relational.models.general import head_names
from keras_relational.models.slots import names_in
from keras_relational.models.stored import DeepReasoner
from serving.common.errors import UserError
from serving.formats.puzzle import CONTEXT_PANELS, MATRIX_SHAPES, PANEL_SIDE

#: The input that tells real context panels from padding. A served batch has no padding.
_CONTEXT_COUNT = "context_count"
#: What the solvers of PGM and RAVEN take.
_CLASSIC = {
    "context": tf.TensorSpec((None, CONTEXT_PANELS, PANEL_SIDE, PANEL_SIDE), tf.uint8),
    "candidates": tf.TensorSpec((None, None, PANEL_SIDE, PANEL_SIDE), tf.uint8),
}
#: What a model that explains itself adds, as its card describes it.
EXPLAINING = {
    "rule_probabilities": "that a relation holds, by direction, attribute and relation",
    "break_probabilities": "that a candidate breaks a rule, by candidate and attribute",
    "arrangement_probabilities": "which list of attribute names applies",
    "familiarity": "that a panel is of the model's family; the context, then the candidates",
}


class Signature:
    """How to call a model with named tensors.

    Args:
        model: A subclassed one has no inputs of its own, and is taken for a solver.
        structure: The `tf.TensorSpec`s that it is called with, if not its own inputs.
        trained_on: The numbers of context panels that it has seen, if known.

    Attributes:
        inputs: The served inputs. A solver's are uint8, whatever the model takes.
        intake: For a solver alone, the card's entries that say which puzzles it takes.
    """

    def __init__(
        self, model: keras.Model, structure: Any = None, trained_on: Sequence[int] | None = None
    ) -> None:
        if structure is None and getattr(model, "inputs", None):
            inputs = model.inputs[0] if isinstance(model, keras.Sequential) else model.input
            structure = keras.tree.map_structure(
                lambda x: tf.TensorSpec((None, *x.shape[1:]), x.dtype, x.name), inputs
            )
        elif structure is None:
            structure = _CLASSIC
        keys = sorted(structure) if isinstance(structure, Mapping) else []
        self.inputs = [
            tf.TensorSpec(spec.shape, spec.dtype, keys[i] if keys else spec.name or f"input_{i}")
            for i, spec in enumerate(tf.nest.flatten(structure))
        ]
        if text := next((spec.name for spec in self.inputs if spec.dtype == tf.string), None):
            raise UserError(
                f"{model.name}: its input '{text}' holds strings, and only numbers are served; "
                "export the part of the model that comes after the lookup"
            )
        self.model, self._structure = model, tf.nest.pack_sequence_as(structure, self.inputs)
        self.intake: dict[str, Any] = {}
        specs = {spec.name: spec for spec in self.inputs}
        if set(specs) - {_CONTEXT_COUNT} == set(_CLASSIC) and _gives_logits(model):
            self._serve_panels(specs, list(trained_on or ()))

    def call(self, model: keras.Model, inputs: Mapping[str, Any]) -> dict[str, tf.Tensor]:
        """Runs the model, or a copy of it, in inference mode, and names its outputs."""
        if self.intake:
            context_shape = tf.shape(inputs["context"])
            inputs = {**inputs, _CONTEXT_COUNT: tf.fill(context_shape[:1], context_shape[1])}
        arguments = tf.nest.map_structure(
            lambda spec: tf.cast(inputs[spec.name], spec.dtype), self._structure
        )
        outputs = model(arguments, training=False)
        if isinstance(outputs, Mapping):
            return _solver_outputs(model, outputs) if self.intake else dict(outputs)
        if self.intake:
            return _solver_outputs(model, {"logits": outputs})
        flat = tf.nest.flatten(outputs)
        return {"output" if len(flat) == 1 else f"output_{i}": x for i, x in enumerate(flat)}

    def _serve_panels(self, specs: Mapping[str, tf.TensorSpec], trained_on: list[int]) -> None:
        """Makes it a solver's signature, if `context` and `candidates` hold panels."""
        context, candidates = (specs[name].shape for name in _CLASSIC)
        fits = all(specs[x].shape.is_compatible_with(_CLASSIC[x].shape) for x in _CLASSIC)
        is_classic = fits and _CONTEXT_COUNT not in specs and trained_on in ([], [CONTEXT_PANELS])
        # Floats of another shape may well be embeddings, unless the model was trained on puzzles.
        takes_pixels = trained_on or all(specs[name].dtype == tf.uint8 for name in _CLASSIC)
        if is_classic:
            context = _CLASSIC["context"].shape
        elif not (takes_pixels and _holds_matrices(context) and context[2:] == candidates[2:]):
            return
        possible = [count for count in MATRIX_SHAPES if context[1] in (None, count)]
        if not set(trained_on) <= set(possible):
            raise UserError(
                f"{self.model.name} takes contexts of {possible} panels, so its card cannot list "
                f"{trained_on}; correct context_panels"
            )
        self.intake = {"context_panels": sorted(trained_on or possible), "any_size": not is_classic}
        self.inputs = [
            tf.TensorSpec((None, context[1], *context[2:]), tf.uint8, "context"),
            tf.TensorSpec((None, candidates[1], *context[2:]), tf.uint8, "candidates"),
        ]


def _solver_outputs(model: keras.Model, heads: Mapping[str, Any]) -> dict[str, tf.Tensor]:
    logits = heads.get("logits")
    if not isinstance(logits, tf.Tensor) or logits.shape.rank != 2:
        raise UserError(
            "a solver must return logits of shape (batch, candidates), "
            "alone or under the key 'logits'"
        )
    served = {"logits": logits, "probabilities": tf.nn.softmax(logits)}
    # The served name of each head whose logits are independent of one another.
    sigmoids = {"relations": "relation_probabilities"} if head_names(model) else {}
    if "fit" in heads:
        sigmoids |= {"fit": "fit_probabilities", "breaks": "break_probabilities"}
    if any(isinstance(layer, DeepReasoner) for layer in model.layers):
        sigmoids["logits"] = "fit_probabilities"
        sigmoids["candidate_rules"] = "candidate_rule_probabilities"
        if "faults" in heads:
            served["fault_probabilities"] = tf.nn.softmax(heads["faults"])
    elif names_in(model):
        sigmoids |= {"relations": "rule_probabilities", "breaks": "break_probabilities"}
        served["arrangement_probabilities"] = heads["arrangement"]
        served["familiarity"] = tf.sigmoid(heads["known"])
    return served | {name: tf.sigmoid(heads[x]) for x, name in sigmoids.items() if x in heads}


def _holds_matrices(shape: tf.TensorShape) -> bool:
    """Tells whether a shape is a batch of contexts with square panels, grey or in RGB."""
    if shape.rank not in (4, 5):
        return False
    _, panels, height, width, *colours = shape
    square = height is not None and height == width
    return square and colours in ([], [3]) and panels in (None, *MATRIX_SHAPES)


def _gives_logits(model: keras.Model) -> bool:
    """A subclassed model's outputs are not known until it is called, so it is believed."""
    if not getattr(model, "outputs", None) or isinstance(model, keras.Sequential):
        return True
    logits = model.output.get("logits") if isinstance(model.output, Mapping) else model.output
    return len(getattr(logits, "shape", ())) == 2
