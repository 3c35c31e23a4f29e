"""Has Keras's layers, losses and metrics compute what they did in the named release."""

import inspect
from typing import Any

import tensorflow as tf

from estimator_kit.compat.legacy.releases import history

_ATTENTION = "keras.layers.attention.multi_head_attention:MultiHeadAttention"
_BATCH_NORM = "keras.layers.normalization.batch_normalization:BatchNormalizationBase"


@history.before(
    "2.11",
    "keras.utils.losses_utils:apply_valid_mask",
    "a masked loss was averaged over the masked steps too",
)
def _count_masked_steps(apply: Any, losses: Any, weights: Any, mask: Any, reduction: Any) -> Any:
    if history.is_before("2.10"):
        return weights
    # 2.10 heeded the mask that `ignore_class` gives a loss, but not that of the predictions.
    return apply(losses, weights, getattr(losses, "_keras_mask", None), reduction)


@history.before("2.12", f"{_BATCH_NORM}._moments", "the moments included masked steps")
def _moments_of_all_steps(moments: Any, *args: Any, mask: Any = None, **kwargs: Any) -> Any:
    return moments(*args, **kwargs)


@history.before(
    "2.10", f"{_ATTENTION}._compute_attention_mask", "it ignored the masks of its inputs"
)
def _only_the_given_mask(
    _: Any, layer: Any, query: Any, value: Any, attention_mask: Any = None, **__: Any
) -> Any:
    return attention_mask


@history.before("2.5", "tensorflow:keras.layers.ReLU.__init__", "it passed no mask on")
@history.before("2.10", f"{_ATTENTION}.__init__", "it passed no mask on")
def _drop_masks(initialize: Any, layer: Any, *args: Any, **kwargs: Any) -> None:
    initialize(layer, *args, **kwargs)
    layer.supports_masking = False


@history.before(
    "2.5",
    "keras.backend:maybe_convert_to_ragged",
    "a backward RNN's ragged output was cut like a forward one's",
)
def _cut_from_the_start(
    convert: Any, is_ragged: bool, output: Any, lengths: Any, go_backwards: bool = False
) -> Any:
    return convert(is_ragged, output, lengths)


@history.before(
    "2.10",
    "keras.backend:_get_logits",
    "a loss with `from_logits` took a softmax's or a sigmoid's output for the logits",
)
def _trust_from_logits(get: Any, output: Any, from_logits: bool, op_type: str, name: str) -> Any:
    # From 2.4 on, Keras's own activations remember their input, and the losses use that.
    if hasattr(output, "_keras_logits") and not history.is_before("2.4"):
        return get(output, from_logits, op_type, name)
    if not from_logits and tf.is_symbolic_tensor(output) and output.op.type == op_type:
        return output.op.inputs[0], True
    return output, from_logits


@history.before(
    "2.5",
    "tensorflow:keras.layers.TextVectorization.__init__",
    "it padded counts to `max_tokens` by default",
)
def _pad_counts(initialize: Any, *args: Any, **kwargs: Any) -> None:
    given = inspect.signature(initialize).bind(*args, **kwargs).arguments
    if given.get("max_tokens") and "pad_to_max_tokens" not in given:
        kwargs["pad_to_max_tokens"] = True
    initialize(*args, **kwargs)


_COLUMN = "a vector was a batch of single values"


@history.before("2.6", "tensorflow:keras.layers.Normalization.build", _COLUMN, first="2.3")
def _build_for_a_column(build: Any, layer: Any, input_shape: Any) -> None:
    build(layer, [*input_shape, 1] if len(input_shape) == 1 else input_shape)


@history.before(
    "2.6", "tensorflow:keras.layers.Normalization._standardize_inputs", _COLUMN, first="2.3"
)
@history.before("2.6", "tensorflow:keras.layers.CategoryEncoding.__call__", _COLUMN)
def _take_a_column(method: Any, layer: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
    if not tf.is_tensor(inputs):
        inputs = tf.convert_to_tensor(inputs)
    if inputs.shape.rank == 1 and not isinstance(inputs, tf.SparseTensor):
        inputs = tf.expand_dims(inputs, 1)
    return method(layer, inputs, *args, **kwargs)


@history.before(
    "2.9", "keras.utils.metrics_utils:sparse_top_k_categorical_matches", "its result was flat"
)
def _flat_matches(match: Any, *args: Any, **kwargs: Any) -> Any:
    return tf.reshape(match(*args, **kwargs), [-1])


@history.before("2.3", "tensorflow:keras.layers.TextVectorization.__call__", "counts were integers")
def _whole_counts(call: Any, layer: Any, *args: Any, **kwargs: Any) -> Any:
    found = call(layer, *args, **kwargs)
    return tf.cast(found, tf.int64) if layer._output_mode in ("count", "multi_hot") else found


@history.before(
    "2.3",
    "keras.engine.compile_utils:MetricsContainer.update_state",
    "a model's metrics counted masked steps",
    first="2.2",
)
def _ignore_masks(update: Any, metrics: Any, y_true: Any, y_pred: Any, *args: Any) -> None:
    if not metrics._user_weighted_metrics:  # Those did heed the mask.
        y_pred = tf.nest.map_structure(lambda each: each[...], y_pred)
    update(metrics, y_true, y_pred, *args)


@history.before("2.6", f"{_BATCH_NORM}.build", "it was not fused for five axes")
def _fuse_only_images(build: Any, layer: Any, input_shape: Any) -> None:
    if len(input_shape) == 5 and (layer.fused is None or not layer._USE_V2_BEHAVIOR):
        layer.fused = False
    build(layer, input_shape)


_NO_LOGITS = "only the activations gave a loss their logits"


@history.before("2.14", "tensorflow:keras.backend.softmax", _NO_LOGITS)
def _plain_softmax(_: Any, x: Any, axis: int = -1) -> Any:
    return tf.nn.softmax(x, axis)


@history.before("2.14", "tensorflow:keras.backend.sigmoid", _NO_LOGITS)
def _plain_sigmoid(_: Any, x: Any) -> Any:
    return tf.sigmoid(x)


@history.before("2.14", "tensorflow:keras.layers.Softmax.__call__", _NO_LOGITS)
def _forget_the_logits(call: Any, *args: Any, **kwargs: Any) -> Any:
    output = call(*args, **kwargs)
    if hasattr(output, "_keras_logits"):
        del output._keras_logits
    return output


@history.before(
    "2.9", "tensorflow:keras.metrics.BinaryAccuracy.__init__", "it averaged over rows, not values"
)
def _average_each_row(initialize: Any, metric: Any, *args: Any, **kwargs: Any) -> None:
    initialize(metric, *args, **kwargs)
    metric._fn = tf.keras.metrics.binary_accuracy


@history.before(
    "2.9", "tensorflow:keras.metrics.sparse_categorical_accuracy", "it kept a last axis of size 1"
)
def _keep_the_last_axis(accuracy: Any, y_true: Any, y_pred: Any) -> Any:
    y_pred = tf.convert_to_tensor(y_pred)
    matches = accuracy(y_true, y_pred)
    was_squeezed = y_pred.shape.rank is not None and matches.shape.rank == y_pred.shape.rank - 2
    return matches[..., None] if was_squeezed else matches


@history.before("2.5", "tensorflow:keras.metrics.MeanIoU.add_weight", "it counted in float64")
def _count_in_float64(add_weight: Any, *args: Any, **kwargs: Any) -> Any:
    return add_weight(*args, **{"dtype": tf.float64, **kwargs})


@history.before("2.5", "tensorflow:keras.metrics.MeanIoU.update_state", "it counted in float64")
def _update_in_float64(update: Any, metric: Any, *args: Any, **kwargs: Any) -> Any:
    dtype, metric._dtype = metric._dtype, "float64"
    try:
        return update(metric, *args, **kwargs)
    finally:
        metric._dtype = dtype


@history.before("2.14", "keras.backend:softmax", "the Softmax layer took a vector")
def _softmax_of_a_vector(softmax: Any, x: Any, axis: Any = -1) -> Any:
    return tf.nn.softmax(x, axis) if x.shape.rank == 1 else softmax(x, axis)


@history.before("2.6", "tensorflow:keras.layers.RepeatVector.__init__", "`n` could be any integer")
def _repeat_any_number(initialize: Any, layer: Any, n: Any, **kwargs: Any) -> None:
    initialize(layer, 1, **kwargs)
    layer.n = n


@history.before(
    "2.12", "tensorflow:keras.layers.Bidirectional.__init__", "it ignored `trainable=False`", "2.4"
)
def _always_trainable(initialize: Any, *args: Any, **kwargs: Any) -> None:
    initialize(*args, **{**kwargs, "trainable": True})
