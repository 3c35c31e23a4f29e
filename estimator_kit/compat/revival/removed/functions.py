"""Small private functions that TensorFlow has removed, and that libraries called."""

from typing import Any

import tensorflow as tf
from tensorflow.core.framework import op_def_pb2
from tensorflow.python.client import device_lib, pywrap_tf_session
from tensorflow.python.saved_model import nested_structure_coder

cholesky_solve_with_broadcast = tf.linalg.cholesky_solve
matrix_triangular_solve_with_broadcast = tf.linalg.triangular_solve

_tensor_classes: list[type] = []


def register_dense_tensor_like_type(tensor_type: type) -> None:
    """Has `is_dense_tensor_like` accept the instances of a class."""
    _tensor_classes.append(tensor_type)


def is_dense_tensor_like(value: Any) -> bool:
    """Returns whether the value is a tensor, or of a class that was registered as like one."""
    return tf.is_tensor(value) or isinstance(value, (*_tensor_classes,))


def RegisterShape(op_type: str) -> Any:
    """Returns a decorator with no effect, as shapes have been inferred in C++ since 1.0."""
    return lambda function: function


def shape_function(op: Any, *_: Any, **__: Any) -> list[tf.TensorShape]:
    """Returns the shapes that C++ has inferred. It stands for what `RegisterShape` was given."""
    return [each.shape for each in op.outputs]


class StructureCoder:
    """Turns nested structures into protos and back. Its methods have become functions."""

    can_encode = staticmethod(nested_structure_coder.can_encode)
    decode_proto = staticmethod(nested_structure_coder.decode_proto)
    encode_structure = staticmethod(nested_structure_coder.encode_structure)


def serialized_devices(session_config: Any = None) -> list[bytes]:
    """Returns a serialized `DeviceAttributes` for each local device."""
    return [each.SerializeToString() for each in device_lib.list_local_devices(session_config)]


def defun(
    func: Any = None, input_signature: Any = None, autograph: bool = True, **more: Any
) -> Any:
    """Does what `tf.function`, its successor, does."""
    return tf.function(func, input_signature, autograph, **more)


def list_devices() -> list[str]:
    """Returns the full names of the logical devices."""
    local = tf.DeviceSpec(job="localhost", replica=0, task=0)
    devices = (tf.DeviceSpec.from_string(each.name) for each in tf.config.list_logical_devices())
    return [local.make_merged_spec(each).to_string() for each in devices]


def scalar() -> tf.TensorShape:
    """Returns the shape of a scalar."""
    return tf.TensorShape([])


def vector(length: Any) -> tf.TensorShape:
    """Returns the shape of a vector."""
    return tf.TensorShape([length])


def matrix(rows: Any, cols: Any) -> tf.TensorShape:
    """Returns the shape of a matrix."""
    return tf.TensorShape([rows, cols])


def get_registered_ops() -> dict[str, Any]:
    """Returns every op's signature by name. Today's registry can be asked, but not listed."""
    serialized = pywrap_tf_session.TF_GetBuffer(pywrap_tf_session.TF_GetAllOpList())
    return {op.name: op for op in op_def_pb2.OpList.FromString(serialized).op}
