"""What the slot models' own outputs are held to. Each loss has one value a puzzle."""

from typing import Any

from keras import ops

#: For the two shifts, the logarithm of the scale, and that of the contrast.
_POSE_WEIGHTS = (0.5, 0.5, 50.0, 25.0)
#: An error of this much in the contrast's logarithm moves black by a third of the way to the next
#: of a family's ten greys.
_CONTRAST_TOLERANCE = 0.035


def binary(labels: Any, logits: Any) -> Any:
    """Sums the binary cross-entropy over the last axis, and averages over the others."""
    errors = ops.sum(ops.binary_crossentropy(labels, logits, from_logits=True), axis=-1)
    return ops.mean(ops.reshape(errors, (ops.shape(errors)[0], -1)), axis=1)


def objects(labels: Any, logits: Any) -> Any:
    """The cross-entropy of every slot's presence, and of each property that has a label."""
    properties = labels.shape[-1]
    values = (logits.shape[-1] - 1) // properties
    presence_logits, value_logits = ops.split(logits, [1], axis=-1)
    present = ops.cast(ops.max(labels, axis=-1) >= 0, "float32")
    # A label of -1 matches no value, and so costs nothing.
    chosen = ops.cast(labels[..., None] == ops.arange(values, dtype="float32"), "float32")
    chances = ops.log_softmax(ops.reshape(value_logits, (-1, values)))
    errors = ops.reshape(-ops.reshape(chosen, (-1, values)) * chances, (ops.shape(labels)[0], -1))
    return (
        binary(present, ops.squeeze(presence_logits, -1))
        + ops.sum(errors, axis=1) / labels.shape[1]
    )


def poses(labels: Any, estimates: Any) -> Any:
    """The distance of each pass's estimate from the pose, in about the pixels that it costs.

    One centred shape may fit two scales. An absolute error then picks one of them, where a
    squared error would settle between the two and leave every size halfway between two values.
    """
    errors = ops.abs(estimates - labels[:, None]) * ops.convert_to_tensor(_POSE_WEIGHTS)
    return ops.mean(ops.sum(errors, axis=-1), axis=1)


def contrast_found(labels: Any, estimates: Any) -> Any:
    """Is 1 where the last pass found the ink's contrast, and 0 where it did not."""
    error = ops.abs(estimates[:, -1, 3] - labels[:, 3])
    return ops.cast(error < _CONTRAST_TOLERANCE, "float32")


def reasons(labels: dict[str, Any], outputs: dict[str, Any]) -> Any:
    """The loss of the rules that were found, and of the attributes that candidates break."""
    relations = ops.reshape(outputs["relations"], (ops.shape(outputs["relations"])[0], 1, -1))
    found = binary(ops.reshape(labels["relations"], ops.shape(relations)), relations)
    return 0.5 * found + 2 * binary(labels["breaks"], outputs["breaks"])
