"""The parts of `tf.contrib.layers` that must work without tf-slim, or that it lacks."""

from typing import Any

import tensorflow.compat.v1 as tf
from tensorflow.python.feature_column import feature_column_v2

from estimator_kit.compat.legacy.contrib import modules


def plain_layer_norm(
    inputs: Any,
    center: bool = True,
    scale: bool = True,
    activation_fn: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    begin_norm_axis: int = 1,
    begin_params_axis: int = -1,
    scope: Any = None,
) -> tf.Tensor:
    """Applies layer normalization, without tf-slim.

    Unlike Keras's layer, it normalizes all axes but the first, with an epsilon of 1e-12.
    """
    with tf.variable_scope(scope, "LayerNorm", [inputs], reuse=reuse):
        x = tf.convert_to_tensor(inputs)
        shape = x.shape[begin_params_axis:]
        if x.shape.rank is None or not shape.is_fully_defined():
            raise ValueError(
                f"layer_norm needs the sizes of the last axes, but {x.name} is {x.shape}."
            )

        def parameter(name: str, initializer: Any) -> tf.Variable:
            extra = variables_collections
            extra = extra.get(name) if isinstance(extra, dict) else extra
            keys = [*(extra or ()), tf.GraphKeys.GLOBAL_VARIABLES, tf.GraphKeys.MODEL_VARIABLES]
            return tf.get_variable(
                name, shape, x.dtype.base_dtype, initializer, trainable=trainable, collections=keys
            )

        beta = parameter("beta", tf.zeros_initializer()) if center else None
        gamma = parameter("gamma", tf.ones_initializer()) if scale else None
        axes = list(range(x.shape.rank))[begin_norm_axis:]
        mean, variance = tf.nn.moments(x, axes, keep_dims=True)
        epsilon = 1e-3 if x.dtype == tf.float16 else 1e-12
        outputs = tf.nn.batch_normalization(x, mean, variance, beta, gamma, epsilon)
        outputs = activation_fn(outputs) if activation_fn else outputs
        if outputs_collections:
            tf.add_to_collections(outputs_collections, outputs)
        return outputs


# Only tf-slim's own function obeys its `arg_scope`.
layer_norm = modules.resolve("tf_slim.layer_norm") if modules.has_slim() else plain_layer_norm


def embed_sequence(
    ids: Any,
    vocab_size: int | None = None,
    embed_dim: int | None = None,
    unique: bool = False,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool = True,
    scope: Any = None,
    reuse: Any = None,
) -> tf.Tensor:
    """Looks ids up in a new table of embeddings. `unique` only saved lookups, and has no effect."""
    with tf.variable_scope(scope, "EmbedSequence", [ids], reuse=reuse):
        table = tf.get_variable(
            "embeddings",
            [vocab_size, embed_dim] if vocab_size and embed_dim else None,
            initializer=initializer,
            regularizer=regularizer,
            trainable=trainable,
            collections=[tf.GraphKeys.GLOBAL_VARIABLES, tf.GraphKeys.MODEL_VARIABLES],
        )
        return tf.nn.embedding_lookup(table, ids)


class _WrappedIds(feature_column_v2.IdentityCategoricalColumn):
    def _transform_input_tensor(self, ids: Any) -> Any:
        return super()._transform_input_tensor(ids.with_values(ids.values % self.num_buckets))


def sparse_column_with_integerized_feature(
    column_name: str, bucket_size: int, combiner: str = "sum", dtype: Any = tf.int64
) -> Any:
    """Returns a categorical column of ids, which wrap around at `bucket_size`."""
    if combiner != "sum":
        raise ValueError(f"Give combiner={combiner!r} to the linear model, as `sparse_combiner`.")
    return _WrappedIds(column_name, bucket_size, None)
