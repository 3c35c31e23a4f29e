"""The kernels that create, save and restore an ensemble of trees. They use only ordinary ops.

The resource holds the ensemble twice: as the message that a checkpoint stores, and as a `Forest` of
arrays, which is decoded from the message whenever that changes.
"""

from typing import Any, NamedTuple

import tensorflow as tf

from estimator_kit.compat.boosted_trees import messages, store
from estimator_kit.compat.boosted_trees.store import Field


class Forest(NamedTuple):
    """All trees as arrays. The nodes are numbered through, tree after tree.

    An example goes to a node's first child if its bucket lies in the node's range, and otherwise to
    the second. A leaf is its own two children.
    """

    weights: Any
    """`[trees]`"""
    roots: Any
    """`[trees]`"""
    features: Any
    """`[nodes]`: the feature that each node looks at."""
    dimensions: Any
    """`[nodes]`: the column of that feature. Only TensorFlow 2 wrote features with several."""
    lowest: Any
    """`[nodes]`: the first bucket of the range."""
    highest: Any
    """`[nodes]`: the last bucket of the range."""
    children: Any
    """`[nodes, 2]`"""
    logits: Any
    """`[nodes, logits]`. A split has those that it had as a leaf."""


STAMP = Field(0, tf.int64, 0)
"""Counts the updates, so that statistics from before the last one can be told apart."""
MESSAGE = Field(1, tf.string, 0)
TREE_METADATA = Field(2, tf.string, 1)
_PROGRESS = Field(3, tf.int32, 1)
FOREST = Forest(
    weights=Field(4, tf.float32, 1),
    roots=Field(5, tf.int32, 1),
    features=Field(6, tf.int32, 1),
    dimensions=Field(7, tf.int32, 1),
    lowest=Field(8, tf.int32, 1),
    highest=Field(9, tf.int32, 1),
    children=Field(10, tf.int32, 2),
    logits=Field(11, tf.float32, 2),
)


def is_boosted_trees_ensemble_initialized(tree_ensemble_handle: Any) -> tf.Tensor:
    """Returns whether the ensemble has been created."""
    return store.is_created(tree_ensemble_handle)


def boosted_trees_create_ensemble(
    tree_ensemble_handle: Any, stamp_token: Any, tree_ensemble_serialized: Any
) -> Any:
    """Returns an op that creates the ensemble, unless it exists."""
    return store.create(tree_ensemble_handle, fields_of(stamp_token, tree_ensemble_serialized))


def boosted_trees_deserialize_ensemble(
    tree_ensemble_handle: Any, stamp_token: Any, tree_ensemble_serialized: Any
) -> Any:
    """Returns an op that replaces the ensemble."""
    return store.write(tree_ensemble_handle, fields_of(stamp_token, tree_ensemble_serialized))


def boosted_trees_serialize_ensemble(tree_ensemble_handle: Any) -> list[tf.Tensor]:
    """Returns the stamp and the serialized `TreeEnsemble`."""
    return store.read(tree_ensemble_handle, STAMP, MESSAGE)


def boosted_trees_get_ensemble_states(tree_ensemble_handle: Any) -> list[tf.Tensor]:
    """Returns the stamp, the counts of trees, finished trees and layers, and the nodes to split."""
    stamp, progress = store.read(tree_ensemble_handle, STAMP, _PROGRESS)
    trees, finished, layers, start, end = tf.unstack(progress, 5)
    return [stamp, trees, finished, layers, tf.stack([start, end])]


def fields_of(stamp: Any, message: Any, earlier: Forest | None = None) -> dict[Field, Any]:
    """Returns all that the resource holds of a serialized `TreeEnsemble`.

    If the message has grown from `earlier`, only that forest's last tree and the new ones are
    decoded.
    """
    counts, values = _decode(
        "TreeEnsemble",
        tf.reshape(message, [1]),
        trees=tf.string,
        tree_weights=tf.float32,
        tree_metadata=tf.string,
        growing_metadata=tf.string,
    )
    trees, weights, metadata = (values[index][0, : counts[0, index]] for index in range(3))
    if earlier is None:
        forest = _forest(trees, weights, first_node=0)
    else:
        forest = _grown_forest(trees, weights, earlier)
    return {
        STAMP: tf.reshape(stamp, []),
        MESSAGE: tf.reshape(message, []),
        TREE_METADATA: metadata,
        _PROGRESS: _progress(tf.size(trees), metadata, growing=values[3][0]),
        **dict(zip(FOREST, forest, strict=True)),
    }


def _progress(tree_count: Any, metadata: Any, growing: Any) -> tf.Tensor:
    """Returns the numbers that `boosted_trees_get_ensemble_states` gives."""
    (is_finished,) = _single("TreeMetadata", metadata[-1:], is_finalized=tf.bool)
    unfinished = tf.reduce_sum(tf.cast(~is_finished, tf.int32))
    layers, start, end = _single(
        "GrowingMetadata",
        growing,
        num_layers_attempted=tf.int64,
        last_layer_node_start=tf.int32,
        last_layer_node_end=tf.int32,
    )
    trees = [tree_count, tree_count - unfinished]
    return tf.concat([trees, tf.cast(layers, tf.int32), start, tf.maximum(end, 1)], 0)


def _grown_forest(trees: Any, weights: Any, earlier: Forest) -> Forest:
    kept_trees = tf.size(earlier.roots[:-1])
    kept_nodes = tf.reduce_sum(earlier.roots[-1:])
    new = _forest(trees[kept_trees:], weights, first_node=kept_nodes)
    roots = tf.concat([earlier.roots[:-1], new.roots], 0)
    nodes = (
        tf.concat([old[:kept_nodes], added], 0)
        for old, added in zip(earlier[2:], new[2:], strict=True)
    )
    return Forest(weights, roots, *nodes)


def _forest(trees: Any, weights: Any, first_node: Any) -> Forest:
    """Decodes serialized trees, and numbers their nodes from `first_node`."""
    counts, (padded,) = _decode("Tree", trees, nodes=tf.string)
    sizes = counts[:, 0]
    roots = first_node + tf.cumsum(sizes, exclusive=True)
    places = tf.where(tf.range(tf.shape(padded)[1]) < sizes[:, None])
    nodes = tf.gather_nd(padded, places)

    parts = dict.fromkeys(("leaf", "bucketized_split", "categorical_split", "metadata"), tf.string)
    counts, values = _decode("Node", nodes, **parts)
    leaf, by_order, by_equality, metadata = (each[:, 0] for each in values)
    is_leaf, is_equality = counts[:, 0] > 0, counts[:, 2] > 0

    # Both kinds of split number their fields alike.
    names = ("feature_id", "dimension_id", "threshold", "left_id", "right_id")
    split = tf.where(is_equality, by_equality, by_order)
    features, dimensions, highest, left, right = _single(
        "BucketizedSplit", split, **dict.fromkeys(names, tf.int32)
    )
    lowest = tf.where(is_equality, highest, tf.int32.min)
    children = tf.stack([left, right], 1) + tf.gather(roots, places[:, :1])
    itself = first_node + tf.range(tf.size(nodes))
    children = tf.where(is_leaf[:, None], itself[:, None], children)

    (former_leaf,) = _single("NodeMetadata", metadata, original_leaf=tf.string)
    logits = _logits(tf.where(is_leaf, leaf, former_leaf))
    return Forest(weights, roots, features, dimensions, lowest, highest, children, logits)


def _logits(leaves: Any) -> tf.Tensor:
    """Returns a row for each serialized `Leaf`, which holds either a number or a vector."""
    scalar, vector = _single("Leaf", leaves, scalar=tf.float32, vector=tf.string)
    counts, (rows,) = _decode("Vector", vector, value=tf.float32)
    return tf.where(counts > 0, rows, scalar[:, None])


def _decode(message_type: str, serialized: Any, **fields: Any) -> tuple[Any, list[Any]]:
    """Decodes a vector of messages.

    Returns how often each field occurs, as `[messages, fields]`, and a matrix of each field's
    values. Those are padded with the default, and have at least one column.
    """
    counts, values = tf.io.decode_proto(
        tf.concat([serialized, [""]], 0),  # The op cannot decode an empty vector.
        f"{messages.PACKAGE}.{message_type}",
        list(fields),
        list(fields.values()),
        descriptor_source=b"bytes://" + messages.FILE_SET,
    )
    return counts[:-1], [each[:-1] for each in values]


def _single(message_type: str, serialized: Any, **fields: Any) -> list[Any]:
    """Returns the values of fields that are not repeated."""
    return [each[:, 0] for each in _decode(message_type, serialized, **fields)[1]]
