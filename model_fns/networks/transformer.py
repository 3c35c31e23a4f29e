"""A small causal Transformer."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from estimator_kit.contract.errors import UsageError
from model_fns import guards
from model_fns.networks.inputs import as_dense, without_text

_v1 = tf.compat.v1


def transformer_lm(
    tokens: Any,
    num_outputs: int,
    training: bool = False,
    dtype: tf.DType = tf.float32,
    *,
    width: int = 128,
    depth: int = 2,
    heads: int = 4,
    dropout: float = 0.0,
) -> tf.Tensor:
    """A causal Transformer: each position's logits depend only on the tokens up to it."""
    tokens = _token_ids(tokens)
    if width % heads:
        raise UsageError(f"The width {width} must be a multiple of the {heads} heads.")

    def dropped(x: tf.Tensor) -> tf.Tensor:
        return _v1.layers.dropout(x, dropout, training=training)

    def table(name: str, rows: int) -> tf.Tensor:
        return _v1.get_variable(name, [rows, width], dtype, _v1.random_normal_initializer(0, 0.02))

    # A TPU's gather would take the nearest row for an unknown id, and say nothing.
    known = tf.clip_by_value(tokens, 0, num_outputs - 1)
    problem = f"transformer_lm knows the token ids 0 to {num_outputs - 1}. Raise --num-classes."
    guard = tf.cast(guards.ones_where(tf.equal(known, tokens), problem), dtype)[..., None]
    embedded = guard * tf.gather(table("tokens", num_outputs), known)
    x = dropped(embedded + table("positions", tokens.shape[1]))
    for index in range(depth):
        with _v1.variable_scope(f"block{index}"):
            x += dropped(_attention(_normalized(x), heads))
            hidden = _v1.layers.dense(_normalized(x), 4 * width, tf.nn.relu, name="expand")
            x += dropped(_v1.layers.dense(hidden, width, name="contract"))
    return _v1.layers.dense(_normalized(x), num_outputs, name="logits")


def _token_ids(features: Any) -> tf.Tensor:
    """Returns the only feature, apart from its mask, as int32 of shape [batch, length]."""
    features = without_text(features)
    if isinstance(features, Mapping):
        # Padding comes last, so a causal model never looks at it.
        masks = {f"{name}_mask" for name in features}
        kept = [x for name, x in features.items() if name not in masks]
        features = kept[0] if len(kept) == 1 else features
    if not tf.is_tensor(features) or not features.dtype.is_integer or features.shape.rank != 2:
        raise UsageError(
            "transformer_lm takes one sequence of token ids per example. "
            "Use text, or choose a feature with --features."
        )
    if not features.shape[1:].is_fully_defined():
        raise UsageError(
            "transformer_lm has weights for each position, and the sequences vary in length. "
            "Pad them all to one, as with padded_batch's padded_shapes."
        )
    return tf.cast(as_dense(features), tf.int32)


def _attention(x: tf.Tensor, heads: int) -> tf.Tensor:
    _, length, width = x.shape
    joined = _v1.layers.dense(x, 3 * width, use_bias=False, name="query_key_value")
    split = tf.reshape(joined, [-1, length, 3, heads, width // heads])
    query, key, value = tf.unstack(tf.transpose(split, [2, 0, 3, 1, 4]))
    query *= (width // heads) ** -0.5  # Cheaper than scaling the scores, which are more.
    scores = tf.cast(tf.matmul(query, key, transpose_b=True), tf.float32)
    is_later = tf.range(length)[None, :] > tf.range(length)[:, None]
    attention = tf.cast(tf.nn.softmax(scores - 1e9 * tf.cast(is_later, tf.float32)), x.dtype)
    mixed = tf.reshape(tf.transpose(tf.matmul(attention, value), [0, 2, 1, 3]), [-1, length, width])
    return _v1.layers.dense(mixed, width, name="mix")


def _normalized(x: tf.Tensor) -> tf.Tensor:
    """Layer norm, always in float32."""
    with _v1.variable_scope(None, default_name="norm"):
        gamma = _v1.get_variable("gamma", x.shape[-1], initializer=_v1.ones_initializer())
        beta = _v1.get_variable("beta", x.shape[-1], initializer=_v1.zeros_initializer())
    floats = tf.cast(x, tf.float32)
    centred = floats - tf.reduce_mean(floats, -1, keepdims=True)
    variance = tf.reduce_mean(tf.square(centred), -1, keepdims=True)
    return tf.cast(centred * tf.math.rsqrt(variance + 1e-5) * gamma + beta, x.dtype)
