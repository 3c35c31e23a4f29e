"""The kernel that predicts. It uses only ops that every TensorFlow from 1.15 on has."""

from typing import Any

import tensorflow as tf

from estimator_kit.compat.boosted_trees import ensembles, store
from estimator_kit.compat.boosted_trees.ensembles import Forest

_WALKS_AT_ONCE = 2**18
"""Limits the memory: a walk is one example in one tree."""


def boosted_trees_predict(
    tree_ensemble_handle: Any, bucketized_features: list[Any], logits_dimension: int
) -> tf.Tensor:
    """Returns each example's logits: the weighted sum of the leaves that it reaches."""
    forest = Forest(*store.read(tree_ensemble_handle, *ensembles.FOREST))
    buckets, rows = bucket_table(bucketized_features, forest)
    batch_size = tf.shape(buckets)[1]
    trees_at_once = tf.maximum(_WALKS_AT_ONCE // tf.maximum(batch_size, 1), 1)

    def add_trees(first: Any, total: Any) -> tuple[Any, Any]:
        end = first + trees_at_once
        leaves = _leaves(forest, forest.roots[first:end], buckets, rows)
        terms = forest.weights[first:end, None, None] * tf.gather(forest.logits, leaves)
        # A running sum adds tree after tree, and so rounds as 1.15 did.
        return end, tf.cumsum(tf.concat([total[None], terms], 0))[-1]

    _, logits = tf.while_loop(
        lambda first, _: first < tf.size(forest.roots),
        add_trees,
        (0, tf.zeros([batch_size, logits_dimension])),
        shape_invariants=(tf.TensorShape([]), tf.TensorShape([None, None])),
        parallel_iterations=1,
    )
    logits.set_shape([buckets.shape[1], logits_dimension])
    return tf.stop_gradient(logits)


def bucket_table(features: list[Any], forest: Forest) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the buckets as `[rows, examples]`, and the row that each node looks at."""
    if all(each.shape.rank == 1 for each in features):
        return tf.stack(features), forest.features
    matrices = []
    for feature in features:  # It is a vector, or has a column for each dimension.
        shape = tf.shape(feature)
        matrices.append(tf.reshape(feature, [shape[0], tf.reduce_prod(shape[1:])]))
    first_rows = tf.cumsum([tf.shape(each)[1] for each in matrices], exclusive=True)
    rows = tf.gather(first_rows, forest.features) + forest.dimensions
    return tf.transpose(tf.concat(matrices, 1)), rows


def _leaves(forest: Forest, roots: Any, buckets: Any, rows: Any) -> tf.Tensor:
    """Returns the leaf that each example reaches from each root, as `[roots, examples]`."""
    batch_size = tf.shape(buckets)[1]
    examples, row_starts = tf.range(batch_size), rows * batch_size
    buckets, children = tf.reshape(buckets, [-1]), tf.reshape(forest.children, [-1])

    def descend(nodes: Any, _: Any) -> tuple[Any, Any]:
        found = _take(buckets, _take(row_starts, nodes) + examples)
        is_outside = (found < _take(forest.lowest, nodes)) | (found > _take(forest.highest, nodes))
        below = _take(children, 2 * nodes + tf.cast(is_outside, tf.int32))
        return below, tf.reduce_any(tf.not_equal(below, nodes))

    leaves, _ = tf.while_loop(
        lambda _, has_moved: has_moved,
        descend,
        (tf.tile(roots[:, None], [1, batch_size]), True),
        shape_invariants=(tf.TensorShape([None, None]), tf.TensorShape([])),
        parallel_iterations=1,
    )
    return leaves


def _take(vector: Any, indices: Any) -> tf.Tensor:
    """Does what `tf.gather` does, which is slower for single numbers."""
    return tf.raw_ops.GatherNd(params=vector, indices=tf.expand_dims(indices, -1))
