"""The old answers of `tf.math`."""

from typing import Any

import tensorflow as tf

from estimator_kit.compat.legacy.old_answers.namespace import Function, is_dispatched, restores
from estimator_kit.compat.legacy.old_answers.signatures import by_name

_v1 = tf.compat.v1


@restores("math.angle", "the angle of a negative real number was 0", before="2.3")
def _angle(today: Function, input: Any, name: str | None = None) -> Any:
    values = tf.convert_to_tensor(input)
    return today(values, name) if values.dtype.is_complex else tf.zeros_like(values)


@restores("math.real", "it returned whatever was not complex", before="2.11")
def _real(today: Function, input: Any, name: str | None = None) -> Any:
    if tf.is_tensor(input) and input.dtype in (tf.bool, tf.string):
        return input
    return today(input, name)


@restores("math.add", "a plain number took the dtype of the tensor after it", before="2.5")
def _add(today: Function, x: Any, y: Any, name: str | None = None) -> Any:
    if tf.executing_eagerly() and isinstance(x, int | float) and isinstance(y, tf.Tensor):
        x = tf.convert_to_tensor(x, dtype_hint=y.dtype)
    return today(x, y, name)


@restores("math.divide", "plain numbers and arrays gave a plain result")
def _divide(today: Function, x: Any, y: Any, name: str | None = None) -> Any:
    is_plain = not (tf.is_tensor(x) or tf.is_tensor(y) or isinstance(x, list | tuple))
    return x / y if is_plain and name is None else today(x, y, name)


@restores("truncatediv", "it cut only the quotients of integers", before="2.12")
def _truncatediv(today: Function, x: Any, y: Any, name: str | None = None) -> Any:
    dtype = next((each.dtype for each in (x, y) if tf.is_tensor(each)), None)
    if tf.as_dtype(dtype or tf.convert_to_tensor(x).dtype).is_integer:
        return today(x, y, name)
    return tf.realdiv(x, y, name or "TruncateDiv")


@restores("realdiv", "it took integers, and cut their quotient")
def _realdiv(today: Function, x: Any, y: Any, name: str | None = None) -> Any:
    are_plain_integers = isinstance(x, int) and isinstance(y, int)
    if are_plain_integers or (tf.is_tensor(x) and x.dtype.is_integer):
        return tf.truncatediv(x, y, name or "RealDiv")
    return today(x, y, name)


@restores("math.tanh", "float64 had the plain gradient", before="2.16")
def _tanh(today: Function, x: Any, name: str | None = None) -> Any:
    if isinstance(x, tf.Tensor | tf.Variable) and x.dtype.base_dtype == tf.float64:
        return tf.raw_ops.Tanh(x=x, name=name)
    return today(x, name)


@restores("math.reduce_variance", "it took integers, and squared complex numbers as they were")
def _variance(
    today: Function,
    input_tensor: Any,
    axis: Any = None,
    keepdims: bool = False,
    name: str | None = None,
) -> Any:
    if is_dispatched(input_tensor):
        return today(input_tensor, axis, keepdims, name)
    with _v1.name_scope(name or "reduce_variance"):
        means = tf.reduce_mean(input_tensor, axis, keepdims=True)
        return tf.reduce_mean(tf.square(input_tensor - means), axis, keepdims)


@restores("math.reduce_std", "it squared complex numbers as they were")
def _deviation(
    today: Function,
    input_tensor: Any,
    axis: Any = None,
    keepdims: bool = False,
    name: str | None = None,
) -> Any:
    if is_dispatched(input_tensor):
        return today(input_tensor, axis, keepdims, name)
    with _v1.name_scope(name or "reduce_std"):
        return tf.sqrt(_v1.math.reduce_variance(input_tensor, axis, keepdims))


@restores("math.reduce_euclidean_norm", "an empty list of axes kept the signs")
def _euclidean_norm(
    today: Function,
    input_tensor: Any,
    axis: Any = None,
    keepdims: bool = False,
    name: str | None = None,
) -> Any:
    if isinstance(axis, list | tuple) and not axis:
        return tf.identity(input_tensor, name or "EuclideanNorm")
    return today(input_tensor, axis, keepdims, name)


@restores("math.cumulative_logsumexp", "a sum of nothing was the lowest finite number")
def _cumulative_logsumexp(
    today: Function,
    x: Any,
    axis: Any = 0,
    exclusive: bool = False,
    reverse: bool = False,
    name: str | None = None,
) -> Any:
    if not exclusive:
        return today(x, axis, exclusive, reverse, name)
    with _v1.name_scope(name, "CumulativeLogsumexp") as scope:
        sums = today(x, axis, exclusive, reverse)
        return tf.maximum(sums, tf.constant(sums.dtype.min, sums.dtype), scope)


@restores("math.bincount", "weights could be of any dtype, and had a gradient", before="2.11")
def _bincount(today: Function, *args: Any, **kwargs: Any) -> Any:
    given = by_name(today, args, kwargs)
    weights, least, most = (given.get(each) for each in ("weights", "minlength", "maxlength"))
    is_plain = given.get("axis") is None and not is_dispatched(given["arr"])
    if weights is None or not is_plain:
        return today(*args, **kwargs)
    with _v1.name_scope(given.get("name") or "bincount"):
        bins = tf.cast(given["arr"], tf.int32)
        count = tf.maximum(tf.reduce_max(bins) + 1, 0 if least is None else least)
        if most is not None:
            count = tf.minimum(count, most)
        # A segment below zero is left out.
        return tf.math.unsorted_segment_sum(weights, tf.where(bins < count, bins, -1), count)


@restores("debugging.is_numeric_tensor", "it knew fewer dtypes", before="2.11")
def _is_numeric(today: Function, tensor: Any) -> bool:
    later = (tf.float16, tf.bfloat16, tf.uint16, tf.uint32, tf.uint64, tf.complex128)
    return today(tensor) and tensor.dtype not in later


@restores("random.uniform", "it scaled even from 0 to 1, which counts for later ops' seeds")
def _uniform(
    today: Function,
    shape: Any,
    minval: Any = 0,
    maxval: Any = None,
    dtype: Any = tf.float32,
    seed: Any = None,
    name: str | None = None,
) -> Any:
    if tf.as_dtype(dtype).is_floating and isinstance(minval, int):
        minval = float(minval)  # Only the integer 0 gets the short cut.
    return today(shape, minval, maxval, dtype, seed, name)
