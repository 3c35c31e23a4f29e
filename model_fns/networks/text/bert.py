"""BERT (Devlin et al., 2018), with the variables' names of Google's original."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import TOKEN_KEYS
from estimator_kit.pretrained.architecture import Config
from estimator_kit.pretrained.bert import DEFAULTS
from model_fns import shapes
from model_fns.networks import pretrained
from model_fns.networks.text.tokens import Tokens, looked_up

_v1 = tf.compat.v1

_TINY = {
    "hidden_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 512,
}
_ACTIVATIONS = {
    "gelu": tf.nn.gelu,
    "gelu_tanh": functools.partial(tf.nn.gelu, approximate=True),
    "relu": tf.nn.relu,
}


def bert(
    features: Any,
    num_outputs: int,
    training: bool = False,
    dtype: tf.DType = tf.float32,
    *,
    dropout: float | None = None,
    id_counts: Mapping[str, int] | None = None,
    per_token: bool = False,
) -> tf.Tensor:
    """BERT and a linear layer. It has the pretrained model's size, or else 2 layers of 128.

    Args:
        dropout: replaces the rates of the config.
        id_counts: the size of the vocabulary as `input_ids`, if no pretrained model tells it.
        per_token: gives outputs for each token. Those for each word need no such setting.
    """
    tokens = Tokens.from_features(features, "bert")
    length = shapes.size(tokens.ids, 1)
    config = pretrained.config_for("bert") or _tiny_config(id_counts or {})
    most = config["max_position_embeddings"]
    if isinstance(length, int) and length > most:
        raise UsageError(f"This BERT takes {most} tokens at most. Give --sequence-length={most}.")
    if config["hidden_size"] % config["num_attention_heads"]:
        raise UsageError("BERT's hidden_size must be a multiple of its num_attention_heads.")
    if dropout is not None:
        config = config | {"hidden_dropout_prob": dropout, "attention_probs_dropout_prob": dropout}
    layers, width = _Layers(config, training, dtype, length), config["hidden_size"]
    per_token = per_token or tokens.word_starts is not None
    with _v1.variable_scope("bert"):
        x = layers.encoded(tokens, only_first=not per_token)
        # bert-tensorflow restores a pooler whatever the task.
        pooled = tf.tanh(layers.dense(x, width, "pooler/dense"))
    weights = layers.variable("output_weights", [num_outputs, width])
    bias = _v1.get_variable("output_bias", [num_outputs], tf.float32, _v1.zeros_initializer())
    x = tf.cast(layers.dropped(x if per_token else pooled), tf.float32)
    logits = tf.matmul(x, weights, transpose_b=True) + bias
    return tokens.by_word(tf.reshape(logits, [-1, length, num_outputs])) if per_token else logits


def _tiny_config(id_counts: Mapping[str, int]) -> Config:
    """Returns the config of a BERT that starts from random weights."""
    vocabulary_size = id_counts.get(TOKEN_KEYS[0]) or DEFAULTS["vocab_size"]
    return DEFAULTS | _TINY | {"vocab_size": vocabulary_size}


@dataclasses.dataclass(frozen=True)
class _Layers:
    """Builds BERT's layers.

    Between the layers there is a row for each token, so that a dense layer is one product.
    """

    config: Config
    training: bool
    dtype: tf.DType
    length: int | tf.Tensor

    def encoded(self, tokens: Tokens, only_first: bool) -> tf.Tensor:
        """Returns the last layer's row for each token.

        With `only_first` it returns that of each text's first token, and the last layer computes no
        other.
        """
        with _v1.variable_scope("embeddings"):
            x = self._embedded(tokens)
        padding_bias = (tokens.mask[:, None, None, :] - 1) * 10_000
        count, width = self.config["num_hidden_layers"], self.config["hidden_size"]
        for index in range(count):
            is_first_token_only = only_first and index == count - 1
            queries = tf.reshape(x, [-1, self.length, width])[:, 0] if is_first_token_only else x
            with _v1.variable_scope(f"encoder/layer_{index}"):
                mixed = self._attention(
                    queries, 1 if is_first_token_only else self.length, x, padding_bias
                )
                x = self._add_and_normalize(queries, mixed, "attention/output")
                inner = self.dense(x, self.config["intermediate_size"], "intermediate/dense")
                x = self._add_and_normalize(
                    x, _ACTIVATIONS[self.config["hidden_act"]](inner), "output"
                )
        return x

    def variable(self, name: str, shape: list[int]) -> tf.Tensor:
        start = _v1.truncated_normal_initializer(stddev=self.config["initializer_range"])
        return _v1.get_variable(name, shape, tf.float32, start)

    def dense(self, x: tf.Tensor, units: int, name: str) -> tf.Tensor:
        kernel = self.variable(f"{name}/kernel", [x.shape[1], units])
        bias = _v1.get_variable(f"{name}/bias", [units], tf.float32, _v1.zeros_initializer())
        return tf.nn.bias_add(tf.matmul(x, tf.cast(kernel, x.dtype)), tf.cast(bias, x.dtype))

    def dropped(self, x: tf.Tensor, setting: str = "hidden_dropout_prob") -> tf.Tensor:
        rate = self.config[setting]
        return tf.nn.dropout(x, rate) if self.training and rate else x

    def _embedded(self, tokens: Tokens) -> tf.Tensor:
        config, width = self.config, self.config["hidden_size"]
        words = self.variable("word_embeddings", [config["vocab_size"], width])
        segments = self.variable("token_type_embeddings", [config["type_vocab_size"], width])
        positions = self.variable("position_embeddings", [config["max_position_embeddings"], width])
        x = looked_up(words, tokens.ids, "tokens") + positions[: self.length]
        x += looked_up(segments, tokens.segments, "segments")
        return self.dropped(self._normalized(tf.reshape(x, [-1, width]), "LayerNorm"))

    def _attention(
        self, queries: tf.Tensor, count: int, x: tf.Tensor, padding_bias: tf.Tensor
    ) -> tf.Tensor:
        """Attends from `count` rows of each text, in `queries`, to all of its rows in `x`."""
        heads, width = self.config["num_attention_heads"], self.config["hidden_size"]

        def by_head(rows: tf.Tensor, length: int, name: str) -> tf.Tensor:
            projected = self.dense(rows, width, f"attention/self/{name}")
            split = tf.reshape(projected, [-1, length, heads, width // heads])
            return tf.transpose(split, [0, 2, 1, 3])

        query = by_head(queries, count, "query") * (width // heads) ** -0.5
        key, value = (by_head(x, self.length, name) for name in ("key", "value"))
        scores = tf.cast(tf.matmul(query, key, transpose_b=True), tf.float32) + padding_bias
        shares = tf.cast(tf.nn.softmax(scores), self.dtype)
        mixed = tf.matmul(self.dropped(shares, "attention_probs_dropout_prob"), value)
        return tf.reshape(tf.transpose(mixed, [0, 2, 1, 3]), [-1, width])

    def _add_and_normalize(self, x: tf.Tensor, branch: tf.Tensor, name: str) -> tf.Tensor:
        """Projects the branch, adds it to `x`, and normalizes the sum."""
        projected = self.dropped(self.dense(branch, x.shape[1], f"{name}/dense"))
        return self._normalized(x + projected, f"{name}/LayerNorm")

    def _normalized(self, x: tf.Tensor, name: str) -> tf.Tensor:
        """Layer norm, always in float32."""
        gamma = _v1.get_variable(f"{name}/gamma", x.shape[1], tf.float32, _v1.ones_initializer())
        beta = _v1.get_variable(f"{name}/beta", x.shape[1], tf.float32, _v1.zeros_initializer())
        floats = tf.cast(x, tf.float32)
        centred = floats - tf.reduce_mean(floats, 1, keepdims=True)
        variance = tf.reduce_mean(tf.square(centred), 1, keepdims=True)
        scaled = centred * tf.math.rsqrt(variance + self.config["layer_norm_eps"])
        return tf.cast(scaled * gamma + beta, self.dtype)
