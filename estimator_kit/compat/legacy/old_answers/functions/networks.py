"""The old answers of `tf.nn`."""

from typing import Any

import tensorflow as tf

from estimator_kit.compat.legacy.old_answers.namespace import Function, is_dispatched, restores
from estimator_kit.compat.legacy.old_answers.signatures import by_name
from estimator_kit.compat.legacy.originals import functions as originals

_v1 = tf.compat.v1
_HALVES = (tf.float16, tf.bfloat16)


@restores("nn.moments", "the variance had no correction for the mean's rounding", before="2.16")
def _moments(today: Function, *args: Any, **kwargs: Any) -> Any:
    given = by_name(today, args, kwargs)
    axes = given["axes"]
    if tf.is_tensor(axes) or is_dispatched(given["x"]):
        return today(*args, **kwargs)
    with _v1.name_scope(given.get("name"), "moments"):
        x = tf.convert_to_tensor(given["x"])
        values = tf.cast(x, tf.float32) if x.dtype == tf.float16 else x
        mean = tf.reduce_mean(values, axes, keepdims=True, name="mean")
        squares = tf.math.squared_difference(values, tf.stop_gradient(mean))
        moments = [mean, tf.reduce_mean(squares, axes, keepdims=True, name="variance")]
        if not (given.get("keepdims") or given.get("keep_dims")):
            moments = [tf.squeeze(each, axes) for each in moments]
        return tuple(tf.cast(each, x.dtype.base_dtype) for each in moments)


@restores("nn.fused_batch_norm", "`epsilon` was at least 1.001e-5", before="2.12")
def _fused_batch_norm(today: Function, *args: Any, **kwargs: Any) -> Any:
    given = by_name(today, args, kwargs)
    return today(**{**given, "epsilon": max(given.get("epsilon", 0.001), 1.001e-5)})


@restores("nn.conv2d", "it took lists")
def _conv2d(today: Function, input: Any, *args: Any, **kwargs: Any) -> Any:
    return today(tf.convert_to_tensor(input) if isinstance(input, list) else input, *args, **kwargs)


@restores(
    "nn.conv1d_transpose,conv2d_transpose,conv_transpose,atrous_conv2d_transpose,"
    "conv2d_backprop_input",
    "its static shape had the batch size that was asked for",
)
def _transposed(today: Function, *args: Any, **kwargs: Any) -> Any:
    given = by_name(today, args, kwargs)
    output = today(*args, **kwargs)
    sizes = given.get("output_shape", given.get("input_sizes"))
    if isinstance(sizes, list | tuple) and isinstance(sizes[0], int) and sizes[0] > 0:
        batch_size, *others = sizes
        output.set_shape([batch_size] + [None] * len(others))
    return output


@restores(
    "nn.depthwise_conv2d_native,depthwise_conv2d_backprop_filter,depthwise_conv2d_backprop_input",
    "it ignored `dilations`",
    before="2.11",
)
def _depthwise(today: Function, *args: Any, **kwargs: Any) -> Any:
    return today(**{**by_name(today, args, kwargs), "dilations": [1, 1, 1, 1]})


@restores(
    "nn.embedding_lookup_sparse,safe_embedding_lookup_sparse",
    "16-bit embeddings were combined into float32",
    before="2.5",
)
def _in_float32(today: Function, *args: Any, **kwargs: Any) -> Any:
    given = by_name(today, args, kwargs)
    name, table = next(iter(given.items()))
    shards = list(table) if isinstance(table, list) or hasattr(table, "_variable_list") else [table]
    if tf.is_tensor(shards[0]) and shards[0].dtype.base_dtype in _HALVES:
        given[name] = [tf.cast(each, tf.float32) for each in shards]
        for each in {"sp_weights", "sparse_weights"} & given.keys():
            given[each] = given[each] and tf.cast(given[each], tf.float32)
    return today(**given)


@restores("nn.ctc_loss_v2", "steps past `logit_length` had a gradient. Needs `install-contrib`")
def _ctc_loss(today: Function, *args: Any, **kwargs: Any) -> Any:
    if isinstance(by_name(today, args, kwargs)["labels"], tf.SparseTensor):
        return today(*args, **kwargs)
    return originals.load("tensorflow.python.ops.ctc_ops", "ctc_loss_v2")(*args, **kwargs)
