"""What users say of a TPU embedding's tables and features, and of a batch of ids."""

import collections
from typing import Any, NamedTuple

import tensorflow as tf

from estimator_kit.compat.revival.removed.embedding_parameters import OptimizationParameters

_TableFields = collections.namedtuple(
    "_TableFields",
    "vocabulary_size dimension initializer combiner hot_id_replication learning_rate "
    "learning_rate_fn optimization_parameters",
    defaults=[None, "mean", False, None, None, None],
)
_FeatureFields = collections.namedtuple(
    "_FeatureFields", "table_id max_sequence_length weight_key", defaults=[0, None]
)


class TableConfig(_TableFields):
    """Describes one table: its size, its combiner, and how it starts and learns."""

    def __new__(cls, *args: Any, **kwargs: Any) -> "TableConfig":
        """Checks the fields, and supplies the usual initializer."""
        table = super().__new__(cls, *args, **kwargs)
        for name in ("vocabulary_size", "dimension"):
            _check_count(name, getattr(table, name), 1)
        if table.combiner not in ("mean", "sum", "sqrtn", None):
            raise ValueError(f"combiner must be mean, sum, sqrtn or None, not {table.combiner!r}.")
        if table.learning_rate is not None and table.learning_rate_fn is not None:
            raise ValueError("Give a table a learning_rate or a learning_rate_fn, and not both.")
        if table.optimization_parameters is not None:
            check_optimizer(table.optimization_parameters)
        if table.initializer is None:
            usual = tf.compat.v1.truncated_normal_initializer(stddev=table.dimension**-0.5)
            return table._replace(initializer=usual)
        if not callable(table.initializer):
            raise ValueError(f"initializer must be callable, and {table.initializer!r} is not.")
        return table


class FeatureConfig(_FeatureFields):
    """Names the table that a feature's ids are looked up in, and its length if it is a sequence."""

    def __new__(cls, *args: Any, **kwargs: Any) -> "FeatureConfig":
        """Checks the sequence length."""
        feature = super().__new__(cls, *args, **kwargs)
        _check_count("max_sequence_length", feature.max_sequence_length, 0)
        return feature


class EnqueueData(NamedTuple):
    """One feature's ids for a batch, with each id's example and weight."""

    embedding_indices: Any
    sample_indices: Any = None
    aggregation_weights: Any = None

    @staticmethod
    def from_sparse_tensor(sp_tensor: Any, weights: Any = None) -> "EnqueueData":
        """Takes the ids, and any weights, from SparseTensors."""
        return EnqueueData(sp_tensor.values, sp_tensor.indices, getattr(weights, "values", None))


class RaggedEnqueueData(NamedTuple):
    """One feature's ids for a batch, with the splits between its examples, and weights."""

    embedding_indices: Any
    row_splits: Any = None
    aggregation_weights: Any = None

    @staticmethod
    def from_ragged_tensor(rg_tensor: Any, weights: Any = None) -> "RaggedEnqueueData":
        """Takes the ids, and any weights, from RaggedTensors."""
        values = getattr(weights, "values", None)
        return RaggedEnqueueData(rg_tensor.values, rg_tensor.row_splits, values)


def check_optimizer(given: Any) -> None:
    """Raises ValueError unless the value is an optimizer of TPU embeddings."""
    if not isinstance(given, OptimizationParameters):
        raise ValueError(
            f"optimization_parameters must be such as AdagradParameters(0.1), not {given!r}."
        )


def _check_count(name: str, value: Any, least: int) -> None:
    if not isinstance(value, int) or value < least:
        raise ValueError(f"{name} must be an int of {least} or more, not {value!r}.")
