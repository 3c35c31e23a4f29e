"""Asks TensorFlow for a function's HLO, without the memory that its variables would take."""

import contextlib
import functools
import inspect
import mmap
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.compiler.tf2xla.ops import gen_xla_ops
from tensorflow.core.framework import function_pb2
from tensorflow.python.eager import context
from tensorflow.python.framework import kernels

FunctionDef: Any = function_pb2.FunctionDef

replica_id = gen_xla_ops.xla_replica_id

_CPU = "/job:localhost/replica:0/task:0/device:CPU:0"
_NO_RESERVE = 0x4000  # Linux's MAP_NORESERVE, which Python names only from 3.13.


def lower(
    functions: Sequence[Any], arguments: Sequence[tf.TensorSpec], variables: Sequence[tf.TensorSpec]
) -> bytes:
    """Returns the first function's HloModuleProto. It takes the arguments, then the variables.

    Raises:
        ValueError: XLA refuses it.
    """
    with context.eager_mode(), tf.device(_CPU), _known_to_the_runtime(functions) as runtime:
        largest = max(map(_size, variables), default=0)
        memory = _untouched_memory(largest)
        handles = [_variable(spec, memory) for spec in variables]
        options = {}
        if "platform_name" in inspect.signature(runtime.get_compiler_ir).parameters:
            options = {"platform_name": None}  # Newer releases require it.
        return runtime.get_compiler_ir(
            device_name=_CPU,
            function_name=functions[0].signature.name,
            flat_args=list(arguments),
            captured_inputs=handles,
            stage="hlo_serialized",
            **options,
        )


@functools.cache
def has_kernel(op: str) -> bool:
    """Whether XLA can compile the op, at least for some types."""
    has_all_reduce()  # XLA's kernels are registered when it first compiles.
    found = kernels.get_registered_kernels_for_op(op).kernel
    return any(kernel.device_type == "XLA_CPU_JIT" for kernel in found)


@functools.cache
def has_all_reduce() -> bool:
    """Returns whether TensorFlow can lower XlaAllReduce. 2.15 knows the op, but cannot."""

    def summed(value: tf.Tensor) -> tf.Tensor:
        return gen_xla_ops.xla_all_reduce(value, [[0]], "Add", "CrossReplica")

    with context.eager_mode(), tf.device(_CPU):
        function = tf.function(summed, jit_compile=True, autograph=False)
        try:
            return bool(function.experimental_get_compiler_ir(tf.zeros([]))())
        except ValueError:
            return False


@contextlib.contextmanager
def eagerly() -> Iterator[None]:
    """Turns eager execution on within the block, even inside a graph."""
    with context.eager_mode():
        yield


@contextlib.contextmanager
def _known_to_the_runtime(functions: Sequence[Any]) -> Iterator[Any]:
    """Registers the functions with the eager context for the block, and yields that context."""
    runtime = context.context()
    runtime.ensure_initialized()
    with contextlib.ExitStack() as stack:
        for function in functions:
            runtime.add_function_def(function)
            stack.callback(runtime.remove_function, function.signature.name)
        yield runtime


def _size(spec: tf.TensorSpec) -> int:
    return spec.shape.num_elements() * spec.dtype.size


def _untouched_memory(size: int) -> np.ndarray[Any, Any]:
    """Maps memory that takes no RAM until it is written.

    Only a variable's shape is read, so all of them can lie on the same pages.
    """
    flags: Any = {"flags": mmap.MAP_PRIVATE | _NO_RESERVE} if sys.platform == "linux" else {}
    return np.frombuffer(mmap.mmap(-1, size + 1, **flags), np.uint8)


def _variable(spec: tf.TensorSpec, memory: np.ndarray[Any, Any]) -> tf.Tensor:
    """Makes a variable of that spec. One of floats lies on `memory`, and any other holds zeros."""
    if spec.dtype.is_floating and spec.shape.rank and _size(spec):
        bits = memory[: _size(spec)].view(f"i{spec.dtype.size}").reshape(spec.shape.as_list())
        value = tf.bitcast(tf.experimental.dlpack.from_dlpack(bits.__dlpack__()), spec.dtype)
    else:
        value = tf.zeros(spec.shape, spec.dtype)
    handle = tf.raw_ops.VarHandleOp(
        dtype=spec.dtype, shape=spec.shape, shared_name=context.anonymous_name()
    )
    tf.raw_ops.AssignVariableOp(resource=handle, value=value)
    return handle
