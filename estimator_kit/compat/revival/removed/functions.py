"""Small private functions that TensorFlow has removed, and that libraries called."""

from typing import Any

import tensorflow as tf
from tensorflow.core.framework import op_def_pb2
from tensorflow.python.client import pywrap_tf_session

cholesky_solve_with_broadcast = tf.linalg.cholesky_solve
matrix_triangular_solve_with_broadcast = tf.linalg.triangular_solve

_tensor_classes: list[type] = []


def register_dense_tensor_like_type(tensor_type: type) -> None:
    _tensor_classes.append(tensor_type)


def is_dense_tensor_like(value: Any) -> bool:
    return tf.is_tensor(value) or isinstance(value, (*_tensor_classes,))


def RegisterShape(op_type: str) -> Any:
    """Has no effect, as shapes have been inferred in C++ since 1.0."""
    return lambda function: function


def defun(
    func: Any = None, input_signature: Any = None, autograph: bool = True, **more: Any
) -> Any:
    return tf.function(func, input_signature, autograph, **more)


def list_devices() -> list[str]:
    return [device.name for device in tf.config.list_logical_devices()]


def scalar() -> tf.TensorShape:
    return tf.TensorShape([])


def vector(length: Any) -> tf.TensorShape:
    return tf.TensorShape([length])


def matrix(rows: Any, cols: Any) -> tf.TensorShape:
    return tf.TensorShape([rows, cols])


def get_registered_ops() -> dict[str, Any]:
    """Today's registry can be asked for an op, but not listed."""
    serialized = pywrap_tf_session.TF_GetBuffer(pywrap_tf_session.TF_GetAllOpList())
    return {op.name: op for op in op_def_pb2.OpList.FromString(serialized).op}
