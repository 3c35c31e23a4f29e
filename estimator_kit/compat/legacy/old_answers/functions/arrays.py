"""The old answers of the functions that make, move and parse tensors."""

from typing import Any

import numpy as np
import tensorflow as tf

from estimator_kit.compat.legacy.old_answers.namespace import Function, restores

_v1 = tf.compat.v1


@restores("identity", "it made a gradient's slices dense")
def _identity(today: Function, input: Any, name: str | None = None) -> Any:
    is_sliced = isinstance(input, tf.IndexedSlices) and input.dense_shape is not None
    return today(tf.convert_to_tensor(input) if is_sliced else input, name)


@restores("reshape", "it took a single number as the shape", before="2.16")
def _reshape(today: Function, tensor: Any, shape: Any, name: str | None = None) -> Any:
    is_a_scalar = isinstance(shape, int | np.integer) or (tf.is_tensor(shape) and shape.shape == [])
    return today(tensor, [shape] if is_a_scalar else shape, name)


@restores("tuple", "it took nested lists as tensors", before="2.16")
def _tuple(today: Function, tensors: Any, *args: Any, **kwargs: Any) -> Any:
    if tf.executing_eagerly():
        return tensors
    converted = [tf.convert_to_tensor(x) if isinstance(x, list | tuple) else x for x in tensors]
    return today(converted, *args, **kwargs)


@restores("unravel_index", "it took no indices", before="2.16")
def _unravel_index(today: Function, indices: Any, dims: Any, name: str | None = None) -> Any:
    indices = tf.convert_to_tensor(indices)
    if indices.shape.rank != 1 or indices.shape.num_elements():
        return today(indices, dims, name)
    with _v1.name_scope(name, "UnravelIndex") as scope:
        one_more = today(tf.pad(indices, [[0, 1]]), dims)
        return tf.identity(one_more[:, :-1], scope)


@restores("linspace", "it was one kernel, which rounds in another way", before="2.3")
def _linspace(
    today: Function, start: Any, stop: Any, num: Any, name: str | None = None, axis: int = 0
) -> Any:
    ranks = [tf.TensorShape(x.shape).rank if tf.is_tensor(x) else np.ndim(x) for x in (start, stop)]
    is_of_integers = not tf.is_tensor(start) and np.asarray(start).dtype.kind == "i"
    if any(ranks) or is_of_integers:  # 1.15 refused these.
        return today(start, stop, num, name, axis)
    return tf.raw_ops.LinSpace(start=start, stop=stop, num=num, name=name)


@restores("io.parse_example", "it took an empty list")
def _parse_example(today: Function, serialized: Any, *args: Any, **kwargs: Any) -> Any:
    if isinstance(serialized, list | tuple) and not serialized:
        serialized = tf.constant([], tf.string)
    return today(serialized, *args, **kwargs)


def _by_keyword(name: str, op: Function) -> None:
    @restores(name, "it took a `name` for a reference variable", before="2.16")
    def scatter(
        today: Function,
        ref: Any,
        indices: Any,
        updates: Any,
        use_locking: bool = name == "scatter_nd_update",
        name: str | None = None,
    ) -> Any:
        if not ref.dtype._is_ref_dtype:
            return today(ref, indices, updates, use_locking, name)
        return op(ref=ref, indices=indices, updates=updates, use_locking=use_locking, name=name)


_by_keyword("scatter_nd_add", tf.raw_ops.ScatterNdAdd)
_by_keyword("scatter_nd_sub", tf.raw_ops.ScatterNdSub)
_by_keyword("scatter_nd_update", tf.raw_ops.ScatterNdUpdate)


@restores("signal.fft,fft2d,fft3d,ifft,ifft2d,ifft3d", "a list was taken as complex64")
def _transform(today: Function, input: Any, name: str | None = None) -> Any:
    if isinstance(input, list | tuple):
        input = tf.convert_to_tensor(input, dtype_hint=tf.complex64)
    return today(input, name)


@restores("sparse.sparse_dense_matmul", "`adjoint_a` did not conjugate", before="2.5")
def _sparse_matmul(
    today: Function,
    sp_a: Any,
    b: Any,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    name: str | None = None,
) -> Any:
    if adjoint_a and isinstance(sp_a, tf.SparseTensor) and sp_a.dtype.is_complex:
        sp_a = sp_a.with_values(tf.math.conj(sp_a.values))
    return today(sp_a, b, adjoint_a, adjoint_b, name)
