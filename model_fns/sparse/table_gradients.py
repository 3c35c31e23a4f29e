"""Keeps the gradients of embedding tables sparse, from the backward pass to the update."""

import logging
from typing import Any, NamedTuple

import tensorflow as tf

from estimator_kit.compat.model import replicas
from model_fns import shapes
from model_fns.replicas import gather_over_replicas, on_tpu
from model_fns.sparse.embeddings import is_table
from model_fns.sparse.rows import Pairs, Rows

_logger = logging.getLogger(__name__)

_SLOW_TABLE = 1_000_000
"""From this many numbers on, a dense update outweighs the rest of a usual step."""


class Lookups(NamedTuple):
    """One replica's gradient of a table: a row for each lookup, so that ids may repeat."""

    ids: tf.Tensor
    values: tf.Tensor


def sparse_or_dense(gradient: Any, variable: tf.Variable, has_row_rule: bool) -> Any:
    """Returns Lookups for a table whose rows the optimizer can update, and else a tensor."""
    if is_table(variable):
        if has_row_rule and isinstance(gradient, tf.IndexedSlices):
            values = tf.reshape(gradient.values, [shapes.size(gradient.indices), variable.shape[1]])
            return Lookups(tf.cast(gradient.indices, tf.int32), values)
        if variable.shape.num_elements() >= _SLOW_TABLE:
            _warn_of_dense_update(variable, has_row_rule)
    # A TPU makes sparse gradients dense, and momentum treats the two kinds differently.
    return tf.convert_to_tensor(gradient)


def _warn_of_dense_update(table: tf.Variable, has_row_rule: bool) -> None:
    if has_row_rule:
        fix = "Read it only through embed, and give it no regularizer."
    else:
        fix = "Use adam, adamw, nadam, adagrad, rmsprop, momentum or sgd."
    _logger.warning("Every step updates all of %s, which is slow. %s", replicas.name_of(table), fix)


def over_replicas(pairs: Pairs, params: Any) -> Pairs:
    """Does CrossShardOptimizer's sum, but has the replicas exchange only a table's used rows."""

    def joined(gradient: Any) -> Any:
        if isinstance(gradient, Lookups):
            return Rows.summed(*map(gather_over_replicas, _of_equal_length(gradient)))
        # Under a strategy, it is the optimizer that adds up dense gradients.
        is_replicated = on_tpu(params) and replicas.count_in_program() > 1
        return replicas.total(gradient) if is_replicated else gradient

    return [(joined(gradient), variable) for gradient, variable in pairs]


def _of_equal_length(lookups: Lookups) -> Lookups:
    """Pads each replica's lookups with zeros, if their numbers may differ or be none."""
    if lookups.ids.shape.is_fully_defined():
        return lookups
    own = tf.size(lookups.ids)
    missing = tf.maximum(tf.reduce_max(gather_over_replicas(own[None])), 1) - own
    return Lookups(
        tf.pad(lookups.ids, [[0, missing]]), tf.pad(lookups.values, [[0, missing], [0, 0]])
    )
