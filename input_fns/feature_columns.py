"""Runs the hashing, lookups and crosses of `tf.feature_column`s in the input."""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from estimator_kit.compat.model import padding
from estimator_kit.compat.model.feature_columns import FeatureColumns
from estimator_kit.contract.calling import InputFn, call_with_accepted, name_of
from input_fns.base.settings import whole_number
from input_fns.order import without_autograph


def with_feature_columns(
    input_fn: InputFn, feature_columns: Any, *, sequence_length: int | None = None
) -> InputFn:
    """Returns your input_fn with the columns' work on text and sparse features moved into it.

    On a TPU, and for a built model_fn, it gives numbers and padded ids. Any other model_fn gets the
    raw features.

    Args:
        input_fn: returns batches of `(features, labels)` or of features, as a Dataset or tensors.
        feature_columns: those that `model_fn_builder` gets.
        sequence_length: the most values that an example has in a sparse or ragged feature. On a TPU
            the default is 1, and more are an error.
    """
    columns = FeatureColumns.parse(feature_columns)
    length = whole_number("sequence_length", sequence_length, minimum=1)
    padding.watch_estimators()

    def transformed(
        params: Any = None, mode: Any = None, config: Any = None, input_context: Any = None
    ) -> Any:
        offered = {"params": params, "mode": mode, "config": config, "input_context": input_context}
        made = call_with_accepted(input_fn, **offered)
        if not (transform := transformation(columns, params or {}, length)):
            return made
        if isinstance(made, tf.data.Dataset):
            return made.map(transform).prefetch(2)
        return transform(*made) if isinstance(made, tuple | list) else transform(made)

    transformed.__name__ = name_of(input_fn)
    return transformed


def transformation(
    columns: FeatureColumns, params: Any, length: int | None
) -> Callable[..., Any] | None:
    """Returns the function from a raw batch to the device's, or None if the model takes it raw."""
    consumer, on_tpu = padding.consumer.get(), "context" in params
    if not on_tpu and not (consumer and consumer.takes_padding):
        return None
    return without_autograph(functools.partial(_batch, columns, length or (1 if on_tpu else None)))


def _batch(columns: FeatureColumns, length: int | None, features: Any, labels: Any = None) -> Any:
    transformed = columns.transformed(features, length)
    if labels is None:
        return transformed
    if tf.is_tensor(labels) and labels.shape.rank:  # Sparse features seldom state the batch size.
        for each in transformed.values():
            each.set_shape([labels.shape[0], *each.shape[1:]])
    return transformed, labels


def with_sparse_lists(dataset: tf.data.Dataset, columns: FeatureColumns) -> tf.data.Dataset:
    """Returns raw batches as a canned Estimator takes them."""

    def batch(features: Any, *labels: Any) -> Any:
        return (columns.unpadded(features), *labels) if labels else columns.unpadded(features)

    return dataset.map(without_autograph(batch))
