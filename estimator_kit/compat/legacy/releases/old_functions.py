"""Has TensorFlow's own functions give the answers of the named release, old faults included."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from estimator_kit.compat.legacy.releases import history

_Function = Callable[..., Any]


def _before(changed_in: str, name: str, reason: str) -> Callable[[_Function], _Function]:
    """Declares a change for `tf`, `tf.compat.v1` and `tf.compat.v2`, which each have it."""

    def declare(function: _Function) -> _Function:
        for namespace in ("", "compat.v1.", "compat.v2."):
            history.before(changed_in, f"tensorflow:{namespace}{name}", reason)(function)
        return function

    return declare


@_before("2.5", "image.per_image_standardization", "integers were scaled, and kept their dtype")
def _standardize(standardize: _Function, image: Any) -> Any:
    pixels = image = tf.convert_to_tensor(image)
    if image.dtype not in (tf.float16, tf.float32):
        pixels = tf.image.convert_image_dtype(image, tf.float32)
    return tf.image.convert_image_dtype(standardize(pixels), image.dtype, saturate=True)


@_before("2.10", "image.adjust_hue", "it took a `delta` of more than a whole turn")
def _adjust_hue(adjust: _Function, image: Any, delta: Any, name: str | None = None) -> Any:
    if tf.executing_eagerly() and abs(delta) > 1:
        delta = delta % 1
    return adjust(image, delta, name)


@_before("2.3", "math.angle", "the angle of a negative real number was 0")
def _angle(angle: _Function, input: Any, name: str | None = None) -> Any:
    values = tf.convert_to_tensor(input)
    return angle(values, name) if values.dtype.is_complex else tf.zeros_like(values)


@history.before(
    "2.12", "tensorflow:compat.v1.nn.fused_batch_norm", "`epsilon` was at least 1.001e-5"
)
def _fused_batch_norm(
    normalize: _Function,
    x: Any,
    scale: Any,
    offset: Any,
    mean: Any = None,
    variance: Any = None,
    epsilon: float = 0.001,
    *args: Any,
    **kwargs: Any,
) -> Any:
    return normalize(x, scale, offset, mean, variance, max(epsilon, 1.001e-5), *args, **kwargs)
