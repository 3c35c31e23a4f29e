"""A small network for text, which needs no pretrained weights."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import TOKEN_KEYS
from model_fns.networks.text.tokens import Tokens, looked_up
from model_fns.sparse.embeddings import embed

_v1 = tf.compat.v1

_FILTERS, _WINDOW = 128, 5


def text_cnn(
    features: Any,
    num_outputs: int,
    training: bool = False,
    dtype: tf.DType = tf.float32,
    *,
    id_counts: Mapping[str, int] | None = None,
    embedding_size: int = 64,
    dropout: float = 0.3,
    per_token: bool = False,
) -> tf.Tensor:
    """Embeds the tokens, convolves them, and takes each filter's largest value in each text.

    Args:
        id_counts: the size of the vocabulary as `input_ids`, as a built input_fn's `id_counts` has.
        per_token: gives outputs for each token. Those for each word need no such setting.
    """
    tokens = Tokens.from_features(features, "text_cnn")
    if not (count := (id_counts or {}).get(TOKEN_KEYS[0])):
        raise UsageError(
            "text_cnn needs the size of the vocabulary. Use --text-column, or give it "
            "id_counts=train_input_fn.id_counts."
        )
    segments = _v1.get_variable("segments", [2, embedding_size], tf.float32, _v1.zeros_initializer)
    x = embed(tokens.ids, "tokens", count, embedding_size)
    x += looked_up(segments, tokens.segments, "segments")
    x = tf.cast(x * tokens.mask[..., None], dtype)
    x = _v1.layers.dropout(x, dropout, training=training)
    x = _v1.layers.conv1d(x, _FILTERS, _WINDOW, padding="same", activation=tf.nn.relu)
    if per_token or tokens.word_starts is not None:
        return tokens.by_word(tf.cast(_v1.layers.dense(x, num_outputs), tf.float32))
    first, second = (
        tf.reduce_max(x * tf.cast(tokens.mask * segment_mask, dtype)[..., None], axis=1)
        for segment_mask in tf.unstack(tf.one_hot(tokens.segments, 2), axis=2)
    )
    # The product tells what the texts of a pair have in common.
    x = tf.concat([first, second, first * second], 1)
    x = _v1.layers.dropout(x, dropout, training=training)
    return _v1.layers.dense(x, num_outputs)
