"""The tensors that calls are made of. Their values depend only on their place in the call."""

import itertools

import numpy as np
import tensorflow as tf

__all__ = ["array", "booleans", "ids", "ragged", "sparse", "tensor", "variable", "words"]

_TIES = [-1.5, -0.5, 0, 0.5, 0.5, 1, 1, 2.5]
_NOT_FINITE = [np.nan, np.inf, -np.inf, -0.0, 1]
_WORDS = ["a b", "", "Cat", " dog,b ", "a", "12", "é ü", "Cat"]

differentiable = []
"""The float32 inputs of the call that is being made."""
_seeds = itertools.count()
_watch = None


def start_call(watch):
    """Forgets the last call's inputs. `watch` is told of each new differentiable one."""
    global _seeds, _watch
    _seeds, _watch = itertools.count(), watch
    differentiable.clear()


def array(*shape, dtype="float32", values="mixed"):
    """Returns a NumPy array.

    `values` is mixed, unit (between 0 and 1), zeros, ties, large, tiny, special (not finite), empty
    (no rows), or definite (positive definite matrices).
    """
    state = np.random.RandomState(next(_seeds))
    dtype = np.dtype(tf.as_dtype(dtype).as_numpy_dtype)
    if values == "empty":
        shape = (0, *shape[1:])
    numbers = np.asarray(state.uniform(-2, 2, shape))
    if values == "unit":
        numbers = 0.5 + numbers / 4.5
    elif values in ("ties", "special"):
        numbers = state.choice(_TIES if values == "ties" else _NOT_FINITE, shape)
    elif values == "definite":
        numbers = numbers @ np.swapaxes(numbers, -1, -2) / 4 + np.eye(shape[-1])
    else:
        numbers = numbers * {"zeros": 0, "large": 40, "tiny": 1e-7}.get(values, 1)
    if dtype.kind == "u":
        numbers = np.abs(numbers) * 120 % 256
    elif dtype.kind == "i":
        numbers = np.round(numbers * 4)
    elif dtype.kind == "b":
        numbers = numbers > 0
    elif dtype.kind == "c":
        numbers = numbers + 1j * state.uniform(-1, 1, shape)
    elif dtype.kind != "f":
        numbers = np.float32(numbers)  # Old releases make bfloat16 only from this.
    return np.asarray(numbers).astype(dtype)


def tensor(*shape, dtype="float32", values="mixed", form="constant"):
    """Returns an input that `variations` may vary in its dtype, values and form."""
    return _in_form(array(*shape, dtype=dtype, values=values), form)


def variable(*shape, dtype="float32", values="mixed", resource=None):
    """Returns a variable that is not trainable, and so keeps these values."""
    start = array(*shape, dtype=dtype, values=values)
    return tf.compat.v1.Variable(start, trainable=False, use_resource=resource)


def ids(*shape, below=3, dtype="int32", values="mixed", form="constant"):
    """Returns whole numbers from 0 on. `values` is mixed, sorted, zeros or empty."""
    state = np.random.RandomState(next(_seeds))
    numbers = np.asarray(state.randint(0, below, (0, *shape[1:]) if values == "empty" else shape))
    if values == "sorted":
        numbers = np.sort(numbers)
    return _in_form(np.asarray(numbers * (values != "zeros")).astype(dtype), form)


def booleans(*shape, values="mixed", form="constant"):
    return _in_form(array(*shape, dtype="bool", values=values), form)


def words(*shape, values="mixed", form="constant"):
    chosen = _WORDS[next(_seeds) % 3 :]
    shape = (0, *shape[1:]) if values == "empty" else shape
    return _in_form(np.resize(np.array(chosen, object), shape), form)


def sparse(*shape, dtype="float32", values="mixed"):
    """Returns a sparse tensor whose second row is empty. Integers are 0, 1 or 2."""
    is_present = np.random.RandomState(next(_seeds)).uniform(size=shape) < 0.7
    is_present[1:2] = False
    indices = np.argwhere(is_present & (values != "empty"))
    if dtype == "string":
        entries = words(len(indices))
    elif dtype in ("int32", "int64"):
        entries = ids(len(indices), dtype=dtype)
    else:
        entries = tensor(len(indices), dtype=dtype, values=values)
    return tf.SparseTensor(indices, entries, shape)


def ragged(*lengths, dtype="float32", values="mixed"):
    lengths = [0] * len(lengths) if values == "empty" else lengths
    size = sum(lengths)
    entries = words(size) if dtype == "string" else tensor(size, dtype=dtype, values=values)
    return tf.RaggedTensor.from_row_lengths(entries, np.int64(lengths))


def _in_form(numbers, form):
    """`form` is constant, numpy, list, batch (unknown rows), unknown (all sizes) or unranked."""
    if form == "numpy":
        return numbers
    if form == "list":
        return numbers.tolist()
    made = tf.constant(numbers, tf.string if numbers.dtype == object else None)
    if form != "constant" and not tf.executing_eagerly():
        known = {"batch": [None, *numbers.shape[1:]], "unknown": [None] * numbers.ndim}.get(form)
        made = tf.compat.v1.placeholder_with_default(made, known if numbers.ndim else None)
    if made.dtype == tf.float32:
        differentiable.append(made)
        _watch(made)
    return made
