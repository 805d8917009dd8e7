"""The named inputs and outputs that a model is served with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import keras
import tensorflow as tf

from keras_relational.models.general import head_names
from keras_relational.models.slots import names_in
from keras_relational.models.stored import DeepReasoner
from serving.common.errors import UserError
from training.export.solver_inputs import CLASSIC_SHAPES, CONTEXT_COUNT, SolverInputs

#: What a model that explains itself adds, as its card describes it.
EXPLAINING = {
    "rule_probabilities": "that a relation holds, by direction, attribute and relation",
    "break_probabilities": "that a candidate breaks a rule, by candidate and attribute",
    "arrangement_probabilities": "which list of attribute names applies",
    "familiarity": "that a panel is of the model's family; the context, then the candidates",
}


def _explaining(outputs: Mapping[str, tf.Tensor]) -> dict[str, tf.Tensor]:
    return {
        "rule_probabilities": tf.sigmoid(outputs["relations"]),
        "break_probabilities": tf.sigmoid(outputs["breaks"]),
        "arrangement_probabilities": outputs["arrangement"],
        "familiarity": tf.sigmoid(outputs["known"]),
    }


def _of_deep_general(outputs: Mapping[str, tf.Tensor]) -> dict[str, tf.Tensor]:
    served = {"fit_probabilities": tf.sigmoid(outputs["logits"])}
    if "candidate_rules" in outputs:
        served["candidate_rule_probabilities"] = tf.sigmoid(outputs["candidate_rules"])
    if "faults" in outputs:
        served["fault_probabilities"] = tf.nn.softmax(outputs["faults"])
    return served


@dataclass(frozen=True)
class Signature:
    """How to call a model with named tensors.

    Attributes:
        structure: The model's input structure, with a named `tf.TensorSpec` at each leaf.
        solver: The panels that it takes, or None if it is no solver.
    """

    structure: Any
    solver: SolverInputs | None

    @classmethod
    def of(
        cls,
        model: keras.Model,
        input_signature: Any = None,
        context_panels: Sequence[int] | None = None,
    ) -> "Signature":
        """Takes a model's own inputs. A subclassed model has none, and is taken for a solver."""
        if input_signature is None and getattr(model, "inputs", None):
            inputs = model.inputs[0] if isinstance(model, keras.Sequential) else model.input
            input_signature = keras.tree.map_structure(
                lambda x: tf.TensorSpec((None, *x.shape[1:]), x.dtype, x.name), inputs
            )
        elif input_signature is None:
            input_signature = {
                name: tf.TensorSpec(shape, tf.uint8) for name, shape in CLASSIC_SHAPES.items()
            }
        keys = sorted(input_signature) if isinstance(input_signature, Mapping) else []
        named = [
            tf.TensorSpec(spec.shape, spec.dtype, keys[i] if keys else spec.name or f"input_{i}")
            for i, spec in enumerate(tf.nest.flatten(input_signature))
        ]
        if text := next((spec.name for spec in named if spec.dtype == tf.string), None):
            raise UserError(
                f"{model.name}: its input '{text}' holds strings, and only numbers are served; "
                "export the part of the model that comes after the lookup"
            )
        solver = SolverInputs.of(model, {spec.name: spec for spec in named}, context_panels)
        return cls(tf.nest.pack_sequence_as(input_signature, named), solver)

    @property
    def inputs(self) -> list[tf.TensorSpec]:
        """The served inputs."""
        return list(self.solver.specs if self.solver else tf.nest.flatten(self.structure))

    def call(self, model: keras.Model, inputs: Mapping[str, Any]) -> dict[str, tf.Tensor]:
        """Runs `model` in inference mode, and names its outputs."""
        if self.solver:
            context_shape = tf.shape(inputs["context"])
            inputs = {**inputs, CONTEXT_COUNT: tf.fill(context_shape[:1], context_shape[1])}
        arguments = tf.nest.map_structure(
            lambda spec: tf.cast(inputs[spec.name], spec.dtype), self.structure
        )
        outputs = model(arguments, training=False)
        if self.solver:
            logits = outputs.get("logits") if isinstance(outputs, Mapping) else outputs
            if not isinstance(logits, tf.Tensor) or logits.shape.rank != 2:
                raise UserError(
                    "a solver must return logits of shape (batch, candidates), "
                    "alone or under the key 'logits'"
                )
            served = {"logits": logits, "probabilities": tf.nn.softmax(logits)}
            if head_names(model) and isinstance(outputs, Mapping):
                served["relation_probabilities"] = tf.sigmoid(outputs["relations"])
            if isinstance(outputs, Mapping) and "fit" in outputs:
                served["fit_probabilities"] = tf.sigmoid(outputs["fit"])
                if "breaks" in outputs:
                    served["break_probabilities"] = tf.sigmoid(outputs["breaks"])
            if any(isinstance(layer, DeepReasoner) for layer in model.layers):
                return served | _of_deep_general(outputs)
            return served | (_explaining(outputs) if names_in(model) else {})
        if isinstance(outputs, Mapping):
            return dict(outputs)
        flat = tf.nest.flatten(outputs)
        return {"output" if len(flat) == 1 else f"output_{i}": x for i, x in enumerate(flat)}
