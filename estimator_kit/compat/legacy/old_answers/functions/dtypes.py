"""Computes in a wider dtype where 1.15 had a kernel for a CPU, and today's release has none."""

from typing import Any

import tensorflow as tf

from estimator_kit.compat.legacy.old_answers.namespace import Function, restores


def _widen(names: str, narrow: tf.DType, wide: tf.DType = tf.float32) -> None:
    def cast(values: Any, source: tf.DType, target: tf.DType, name: str | None = None) -> Any:
        is_source = (
            isinstance(values, tf.Tensor | tf.Variable) and values.dtype.base_dtype == source
        )
        return tf.cast(values, target, name) if is_source else values

    @restores(names, f"it took {narrow.name} on a CPU")
    def call(today: Function, *args: Any, **kwargs: Any) -> Any:
        wider = [cast(each, narrow, wide) for each in args]
        named = {name: cast(each, narrow, wide) for name, each in kwargs.items()}
        pairs = zip([*wider, *named.values()], [*args, *kwargs.values()], strict=True)
        if all(new is old for new, old in pairs):
            return today(*args, **kwargs)
        name = named.pop("name", None)
        return tf.nest.map_structure(lambda x: cast(x, wide, narrow, name), today(*wider, **named))


_widen(
    "linalg.cholesky,cholesky_solve,eigh,eigvalsh,lstsq,matrix_rank,pinv,svd,triangular_solve",
    tf.float16,
)
_widen(
    "image.adjust_contrast,adjust_hue,adjust_saturation,random_contrast,random_hue,"
    "random_saturation",
    tf.float16,
)
_widen("nn.avg_pool3d,max_pool3d", tf.float16)
_widen("nn.avg_pool3d", tf.float64)
for _half in (tf.float16, tf.bfloat16):
    _widen("quantization.quantize_and_dequantize", _half)
    _widen("rint,truncatemod", _half)
_widen("diag,diag_part,digamma,lbeta,lgamma", tf.bfloat16)


@restores(
    "space_to_batch,space_to_batch_nd,batch_to_space,batch_to_space_nd",
    "it took complex numbers and booleans on a CPU",
)
def _move(today: Function, input: Any, *args: Any, **kwargs: Any) -> Any:
    values = tf.convert_to_tensor(input)
    if values.dtype.is_complex:
        parts = tf.math.real(values), tf.math.imag(values)
        return tf.complex(*(today(each, *args, **kwargs) for each in parts))
    if values.dtype == tf.bool:
        return tf.cast(today(tf.cast(values, tf.uint8), *args, **kwargs), tf.bool)
    return today(values, *args, **kwargs)
