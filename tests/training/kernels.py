"""Looks a traced function's operations up in TensorFlow's registry of kernels. It needs no GPU."""

from functools import cache

import tensorflow as tf
from tensorflow.python.framework import kernels

#: These only hold or pass on values, or call other graphs.
_PLUMBING = {"Placeholder", "Const", "NoOp", "Identity", "IdentityN"}
#: A GPU leaves arithmetic on int32 to the host, which is meant for shapes and indices.
_MOST_ON_HOST = 100_000


@cache
def _registered(op_type):
    return kernels.get_registered_kernels_for_op(op_type).kernel


def _kernel(op, *devices):
    attributes = op.node_def.attr

    def allows(constraint):
        given, allowed = attributes.get(constraint.name), constraint.allowed_values.list.type
        if given is None or not allowed:
            return True
        return set(given.list.type if given.HasField("list") else [given.type]) <= set(allowed)

    found = (x for x in _registered(op.type) if x.device_type in devices and not x.label)
    return next((kernel for kernel in found if all(map(allows, kernel.constraint))), None)


def _operations(graph, compiled):
    """Yields each operation, and whether XLA compiles it."""
    for op in graph.get_operations():
        called = [x.func.name for x in op.node_def.attr.values() if x.HasField("func")]
        for name in called:
            function = graph._get_function(name)
            inside = function.cached_definition.attr.get("_XlaMustCompile")
            yield from _operations(function.graph, compiled or bool(inside and inside.b))
        if not called and op.type not in _PLUMBING:
            yield op, compiled


def _is_large_and_on_the_host(op, kernel):
    if not op.outputs or op.type in ("Reshape", "ExpandDims", "Squeeze"):
        return False
    on_host = op.op_def.output_arg[0].name in kernel.host_memory_arg
    return on_host and (op.outputs[0].shape.num_elements() or 0) > _MOST_ON_HOST


def not_on_a_gpu(function, compiled):
    """Names the operations of a concrete function that a GPU would refuse or leave to the host."""
    tf.function(lambda x: x + 1, jit_compile=True)(0.0)  # XLA registers its kernels on first use
    missing = set()
    for op, in_xla in _operations(function.graph, compiled):
        kernel = _kernel(op, "XLA_GPU_JIT") if in_xla else _kernel(op, "GPU", "DEFAULT")
        if kernel is None or (not in_xla and _is_large_and_on_the_host(op, kernel)):
            missing.add(f"{op.type}({', '.join(x.dtype.name for x in op.inputs)})")
    return missing
