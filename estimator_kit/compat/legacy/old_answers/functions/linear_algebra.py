"""The old answers of `tf.linalg` and of `einsum`."""

import re
from typing import Any

import tensorflow as tf

from estimator_kit.compat.legacy.old_answers.namespace import Function, is_dispatched, restores
from estimator_kit.compat.legacy.old_answers.signatures import by_name

_v1 = tf.compat.v1
_MAIN_DIAGONAL = "it took `k` and the arguments after it, but always used the main diagonal"


@restores("linalg.diag", _MAIN_DIAGONAL)
def _diag(
    today: Function,
    diagonal: Any,
    name: str = "diag",
    k: Any = 0,
    num_rows: Any = -1,
    num_cols: Any = -1,
    padding_value: Any = 0,
    align: str | None = None,
) -> Any:
    if align:  # A library for 2.x.
        return today(diagonal, name, k, num_rows, num_cols, padding_value, align)
    return tf.raw_ops.MatrixDiag(diagonal=diagonal, name=name)


@restores("linalg.diag_part", _MAIN_DIAGONAL)
def _diag_part(
    today: Function,
    input: Any,
    name: str = "diag_part",
    k: Any = 0,
    padding_value: Any = 0,
    align: str | None = None,
) -> Any:
    if align:
        return today(input, name, k, padding_value, align)
    return tf.raw_ops.MatrixDiagPart(input=input, name=name)


@restores("linalg.set_diag", _MAIN_DIAGONAL)
def _set_diag(
    today: Function,
    input: Any,
    diagonal: Any,
    name: str = "set_diag",
    k: Any = 0,
    align: str | None = None,
) -> Any:
    if align:
        return today(input, diagonal, name, k, align)
    return tf.raw_ops.MatrixSetDiag(input=input, diagonal=diagonal, name=name)


@restores("norm", "the gradient of a Euclidean norm was NaN at zero", before="2.16")
def _norm(today: Function, *args: Any, **kwargs: Any) -> Any:
    given = by_name(today, args, kwargs)
    order, axis = given.get("ord", "euclidean"), given.get("axis")
    is_of_matrices = isinstance(axis, list | tuple) and len(axis) == 2
    is_euclidean = order in ("euclidean", "fro" if is_of_matrices else 2)
    if not is_euclidean or is_dispatched(given["tensor"]):
        return today(*args, **kwargs)
    with _v1.name_scope(given.get("name"), "norm"):
        values = tf.convert_to_tensor(given["tensor"])
        lengths = tf.sqrt(tf.reduce_sum(values * tf.math.conj(values), axis, keepdims=True))
        keeps_axes = given.get("keepdims") or given.get("keep_dims")
        return lengths if keeps_axes else tf.squeeze(lengths, axis)


@restores("linalg.logdet", "it took the Cholesky factor, so it was real", before="2.16")
def _logdet(today: Function, matrix: Any, name: str | None = None) -> Any:
    if is_dispatched(matrix):
        return today(matrix, name)
    with _v1.name_scope(name, "logdet"):
        diagonal = tf.linalg.diag_part(_v1.linalg.cholesky(matrix))
        return 2.0 * tf.reduce_sum(tf.math.log(tf.math.real(diagonal)), [-1])


@restores(
    "einsum", "it kept the axes of `...` without an arrow, broadcast, and took small integers"
)
def _einsum(today: Function, equation: str, *inputs: Any, **kwargs: Any) -> Any:
    equation = equation.replace(" ", "")
    if re.fullmatch(r"(\w)\1", equation):
        return tf.linalg.trace(inputs[0], kwargs.get("name"))
    if "..." in equation and "->" not in equation:
        letters = re.findall(r"\w", equation)
        equation += "->..." + "".join(sorted(x for x in letters if letters.count(x) == 1))
    if "." not in equation and all(map(tf.is_tensor, inputs)):
        inputs = _broadcast(equation.partition("->")[0].split(","), inputs)
    dtype = tf.as_dtype(getattr(inputs[0], "dtype", tf.float32))
    if dtype.is_integer and dtype.size < 4:
        wide = [tf.cast(each, tf.int32) for each in inputs]
        return tf.cast(today(equation, *wide, **kwargs), dtype)
    return today(equation, *inputs, **kwargs)


def _broadcast(subscripts: list[str], inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    """Repeats each axis that is known to have size 1 as often as another input's letter asks."""
    if any(x.shape.rank != len(letters) for letters, x in zip(subscripts, inputs, strict=False)):
        return inputs
    longer = {
        letter: (each, axis)
        for letters, each in zip(subscripts, inputs, strict=False)
        for axis, letter in enumerate(letters)
        if each.shape.as_list()[axis] != 1
    }
    repeated = []
    for letters, each in zip(subscripts, inputs, strict=False):
        short = {x for x, size in zip(letters, each.shape.as_list(), strict=True) if size == 1}
        if short & longer.keys():
            models = [longer.get(letter) if letter in short else None for letter in letters]
            each = tf.tile(each, [tf.shape(x[0])[x[1]] if x else 1 for x in models])
        repeated.append(each)
    return (*repeated, *inputs[len(repeated) :])
