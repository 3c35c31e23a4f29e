"""Rewrites the table of TensorFlow 1.15's ops. Run it with the Python of that release."""

import collections
import itertools
import pathlib

import tensorflow as tf
from tensorflow.core.framework import op_def_pb2
from tensorflow.python.framework import c_api_util, kernels

TABLE = pathlib.Path(__file__).parents[4] / "estimator_kit/compat/legacy/old_servers/ops.txt"
HEADER = """\
# The ops of TensorFlow 1.15, with their attributes. Written by regenerate_op_table.py in the tests.
# `?` marks an attribute with a default. After `=` stand the only values that a CPU runs:
# words, or numbers and ranges of the enum DataType.
"""


def ranges(numbers):
    """Turns 1, 2, 3, 9 into `1-3` and `9`."""
    for _, pairs in itertools.groupby(enumerate(sorted(numbers)), lambda x: x[1] - x[0]):
        run = [number for _, number in pairs]
        yield str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}"


def allowed_types(attr, kernels):
    """Returns the types that the op allows and some kernel takes. An empty set stands for all."""
    declared = set(attr.allowed_values.list.type)
    implemented = set()
    for kernel in kernels:
        limits = [limit for limit in kernel.constraint if limit.name == attr.name]
        if not limits:
            return declared
        implemented.update(limits[0].allowed_values.list.type)
    return declared & implemented if declared and implemented else declared | implemented


def describe(op, kernels):
    words = [op.name]
    for attr in op.attr:
        values = [value.decode() for value in attr.allowed_values.list.s]
        if "type" in attr.type:
            values = list(ranges(allowed_types(attr, kernels)))
        name = attr.name + ("?" if attr.HasField("default_value") else "")
        words.append(f"{name}={','.join(values)}" if values and all(values) else name)
    return " ".join(words)


def table():
    assert tf.__version__.startswith("1.15."), "This needs the real TensorFlow 1.15."
    dir(tf.contrib)  # Loads its kernels, some of which have since moved into TensorFlow.
    on_cpu = collections.defaultdict(list)
    for kernel in kernels.get_all_registered_kernels().kernel:
        if kernel.device_type in ("CPU", "DEFAULT") and not kernel.label:
            on_cpu[kernel.op].append(kernel)
    c_api = c_api_util.c_api
    ops = op_def_pb2.OpList.FromString(c_api.TF_GetBuffer(c_api.TF_GetAllOpList())).op
    public = sorted((op for op in ops if not op.name.startswith("_")), key=lambda op: op.name)
    return HEADER + "".join(describe(op, on_cpu[op.name]) + "\n" for op in public)


if __name__ == "__main__":
    TABLE.write_text(table())
