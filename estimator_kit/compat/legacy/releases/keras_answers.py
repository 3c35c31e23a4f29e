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


@history.before("2.6", "tensorflow:keras.layers.Normalization.build", _COLUMN)
def _build_for_a_column(build: Any, layer: Any, input_shape: Any) -> None:
    build(layer, [*input_shape, 1] if len(input_shape) == 1 else input_shape)


@history.before("2.6", "tensorflow:keras.layers.Normalization._standardize_inputs", _COLUMN)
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
