"""The layers over `tf.feature_column`s, with the variable names of the canned Estimators."""

from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from estimator_kit.compat.model import feature_columns as fc
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.wording import listing
from model_fns.networks.inputs import as_floats
from model_fns.sparse import embeddings

_v1 = tf.compat.v1

_LINEAR = "linear/linear_model"
_LARGE_TABLE = 30_000
"""With fewer numbers, updating a whole table is quicker than finding its used rows."""

Features = Mapping[str, tf.Tensor]


def input_layer(features: Any, feature_columns: Any, dtype: tf.DType = tf.float32) -> tf.Tensor:
    """Returns a row of numbers for each example, as `tf.feature_column.input_layer` does.

    Unlike that, it runs on a TPU, and its large tables get sparse updates.

    Args:
        features: the raw features, or those of an input_fn that was given the same columns.
        feature_columns: dense columns, such as numeric, embedding and indicator ones.
        dtype: that of the result.
    """
    columns = dense_only(feature_columns)
    return _joined(columns.transformed(features), columns.dnn, dtype)


def wide_and_deep(
    features: Any,
    feature_columns: Any,
    num_outputs: int,
    hidden_units: Sequence[int],
    dropout: float,
    training: bool,
    dtype: tf.DType,
) -> tf.Tensor:
    """Returns the logits of `DNNLinearCombinedClassifier`, or of the one part that has columns."""
    columns = fc.FeatureColumns.parse(feature_columns)
    features = columns.transformed(features)
    terms = [_linear_term(features, column, num_outputs) for column in columns.linear]
    if terms:
        terms.append(_variable(f"{_LINEAR}/bias_weights", [num_outputs]))
    if columns.dnn:
        x = _joined(features, columns.dnn, dtype)
        with _v1.variable_scope("dnn"):
            for number, units in enumerate(hidden_units):
                x = _v1.layers.dense(x, units, tf.nn.relu, name=f"hiddenlayer_{number}")
                x = _v1.layers.dropout(x, dropout, training=training)
            terms.append(tf.cast(_v1.layers.dense(x, num_outputs, name="logits"), tf.float32))
    return sum(terms[1:], terms[0])


def dense_only(feature_columns: Any) -> fc.FeatureColumns:
    """Moves bucketized columns to the hidden layers, and refuses other categorical ones."""
    columns = fc.FeatureColumns.parse(feature_columns)
    if unfit := [x.name for x in columns.linear if fc.is_categorical(x) and not fc.is_one_hot(x)]:
        raise UsageError(
            f"The network has no linear part for the categorical {listing(unfit)}. Wrap it in an "
            "embedding_column or an indicator_column, or use wide_deep."
        )
    by_name = {column.name: column for column in (*columns.linear, *columns.dnn)}
    return fc.FeatureColumns.parse({"dnn": list(by_name.values())})


def _joined(features: Features, columns: Sequence[Any], dtype: tf.DType) -> tf.Tensor:
    parts = [_dense(features, column, fc.INPUT_LAYER) for column in columns]
    return tf.cast(tf.concat(parts, axis=1), dtype)


def _linear_term(features: Features, column: Any, units: int) -> tf.Tensor:
    name = f"{_LINEAR}/{fc.scope_name(column)}/weights"
    if not fc.is_categorical(column):
        weights = _variable(name, [fc.width(column), units])
        return tf.matmul(_dense(features, column, _LINEAR), weights)
    ids, weights = fc.values_of(column, features)
    rows = _rows(_variable(name, [fc.id_count(column), units]), ids, column.name)
    return tf.reduce_sum(rows * weights[..., None], axis=1)


def _dense(features: Features, column: Any, scope: str) -> tf.Tensor:
    """Returns a dense column's float32 numbers. Any table that it needs is made under `scope`."""
    values, weights = fc.values_of(column, features)
    if weights is None:
        return as_floats(values, tf.float32)
    if not (table := fc.table_of(column)):
        return tf.reduce_sum(tf.one_hot(values, fc.id_count(column)) * weights[..., None], axis=1)
    name = table.shared_name or f"{scope}/{fc.scope_name(column)}/embedding_weights"
    shape = [fc.id_count(column), table.dimension]
    variable = _variable(name, shape, table.initializer, table.trainable)
    if table.checkpoint:
        with tf.init_scope():
            _v1.train.init_from_checkpoint(table.checkpoint, {table.name_in_checkpoint: variable})
    rows = _rows(variable, values, column.name)
    if column.max_norm is not None:
        rows = tf.clip_by_norm(rows, column.max_norm, axes=[2])
    if column.combiner != "sum":
        weights = tf.maximum(weights, 0)
        norm = tf.norm(weights, 1 if column.combiner == "mean" else 2, axis=1, keepdims=True)
        weights = tf.math.divide_no_nan(weights, norm)
    return tf.reduce_sum(rows * weights[..., None], axis=1)


def _rows(table: tf.Variable, ids: tf.Tensor, name: str) -> tf.Tensor:
    if table.shape.num_elements() >= _LARGE_TABLE:
        embeddings.mark_as_table(table)
    return embeddings.rows_of(table, ids, name)


def _variable(
    name: str, shape: list[int], initializer: Any = None, trainable: bool = True
) -> tf.Variable:
    """Returns the float32 variable of this name, which starts as zeros by default."""
    start = initializer or _v1.zeros_initializer()
    scope = _v1.get_variable_scope()
    with _v1.variable_scope(scope, reuse=_v1.AUTO_REUSE, auxiliary_name_scope=False):
        return _v1.get_variable(
            name, shape, tf.float32, start, trainable=trainable, use_resource=True
        )
