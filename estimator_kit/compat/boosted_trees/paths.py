"""The kernels that follow examples through the trees, for training and for explanations.

They use NumPy, whose look-ups are several times as fast as TensorFlow's.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from estimator_kit.compat.boosted_trees import ensembles, messages, prediction, store
from estimator_kit.compat.boosted_trees.ensembles import Forest

_WALKS_AT_ONCE = 2**15
"""As many as fit in a core's cache. A walk is one example in one tree."""


def boosted_trees_training_predict(
    tree_ensemble_handle: Any,
    cached_tree_ids: Any,
    cached_node_ids: Any,
    bucketized_features: list[Any],
    logits_dimension: int,
) -> list[tf.Tensor]:
    """Takes each example on from where it was, or from the start if its node is negative.

    Returns what that adds to its logits, and the tree and node where it is now.
    """
    metadata, *arrays = store.read(tree_ensemble_handle, ensembles.TREE_METADATA, *ensembles.FOREST)
    buckets, rows = prediction.bucket_table(bucketized_features, Forest(*arrays))

    def run(metadata: Any, tree_ids: Any, node_ids: Any, *walk: Any) -> tuple[Any, Any, Any]:
        walker = _Walker(*walk)
        if not len(walker.forest.roots):
            logits = np.zeros([len(tree_ids), logits_dimension], np.float32)
            return logits, tree_ids.copy(), np.zeros_like(node_ids)
        return _continue(walker, metadata, tree_ids, node_ids)

    inputs = [metadata, cached_tree_ids, cached_node_ids, buckets, rows, *arrays]
    logits, tree_ids, node_ids = tf.numpy_function(run, inputs, [tf.float32, tf.int32, tf.int32])
    logits.set_shape([buckets.shape[1], logits_dimension])
    tree_ids.set_shape(buckets.shape[1:])
    node_ids.set_shape(buckets.shape[1:])
    return [logits, tree_ids, node_ids]


def boosted_trees_example_debug_outputs(
    tree_ensemble_handle: Any, bucketized_features: list[Any], logits_dimension: int
) -> tf.Tensor:
    """Returns a serialized `DebugOutput` for each example: its splits, and its logit after each."""
    if logits_dimension != 1:
        raise ValueError(f"Explanations need a head with one logit, not {logits_dimension}.")
    forest = Forest(*store.read(tree_ensemble_handle, *ensembles.FOREST))
    buckets, rows = prediction.bucket_table(bucketized_features, forest)
    explanations = tf.numpy_function(
        lambda *walk: _explain(_Walker(*walk)), [buckets, rows, *forest], tf.string
    )
    explanations.set_shape(buckets.shape[1:])
    return explanations


class _Walker:
    """Moves a batch down the trees. Its arrays of nodes have the examples as their last axis."""

    def __init__(self, buckets: Any, rows: Any, *forest: Any) -> None:
        self.forest = Forest(*forest)
        self.batch_size = buckets.shape[1]
        self._buckets = buckets.ravel()
        self._examples = np.arange(self.batch_size)
        self._row_starts = rows.astype(np.intp) * self.batch_size
        self._children = self.forest.children.astype(np.intp).ravel()
        self._has_lower_ends = bool((self.forest.lowest > np.iinfo(np.int32).min).any())

    def step(self, nodes: Any) -> Any:
        """Returns the nodes one level further down. An example that is at a leaf stays."""
        places = self._row_starts.take(nodes) + self._examples
        found = self._buckets.take(places)
        is_outside = found > self.forest.highest.take(nodes)
        if self._has_lower_ends:
            is_outside |= found < self.forest.lowest.take(nodes)
        return self._children.take(2 * nodes + is_outside)

    def leaves(self, nodes: Any) -> Any:
        """Returns the leaves that the examples reach from these nodes."""
        while True:
            below = self.step(nodes)
            if np.array_equal(below, nodes):
                return below
            nodes = below

    def leaves_of_trees(self, first: int) -> Iterator[tuple[int, Any]]:
        """Yields each tree from `first` on, with the leaves that the examples reach in it."""
        trees_at_once = max(_WALKS_AT_ONCE // max(self.batch_size, 1), 1)
        for start in range(first, len(self.forest.roots), trees_at_once):
            roots = self.forest.roots[start : start + trees_at_once].astype(np.intp)
            yield from enumerate(self.leaves(roots[:, None]), start)


def _continue(walker: _Walker, metadata: Any, tree_ids: Any, node_ids: Any) -> tuple[Any, Any, Any]:
    """Finishes each example's tree, and goes through the later ones. The forest is not empty."""
    forest, last_tree = walker.forest, len(walker.forest.roots) - 1
    is_cached = node_ids >= 0
    node_ids, change = _after_pruning(metadata, tree_ids, node_ids, forest.logits.shape[1])
    nodes = forest.roots[tree_ids] + np.maximum(node_ids, 0)
    # The caller has counted the node's logits already, and the leaf's take their place.
    change -= np.where(is_cached[:, None], forest.logits.take(nodes, axis=0), np.float32(0))
    nodes = walker.leaves(nodes)
    leaf_logits = forest.logits.take(nodes, axis=0)
    total = forest.weights[tree_ids, None] * (change + leaf_logits)

    latest = tree_ids.max(initial=0)
    for tree, leaves in walker.leaves_of_trees(tree_ids.min(initial=last_tree) + 1):
        logits = forest.weights[tree] * forest.logits.take(leaves, axis=0)
        if tree <= latest:
            logits[tree_ids >= tree] = 0
        total += logits
        if tree == last_tree:
            nodes = np.where(tree_ids < tree, leaves, nodes)
    node_ids = (nodes - forest.roots[last_tree]).astype(np.int32)
    return total, np.full_like(tree_ids, last_tree), node_ids


def _after_pruning(metadata: Any, tree_ids: Any, node_ids: Any, width: int) -> tuple[Any, Any]:
    """Returns the ids that pruning has since given the nodes, and the change of their logits."""
    new_ids, change = node_ids.copy(), np.zeros([len(node_ids), width], np.float32)
    is_cached = node_ids >= 0
    for tree in np.flatnonzero(np.bincount(tree_ids[is_cached])):
        about = messages.TreeMetadata.FromString(metadata[tree])
        updates = about.post_pruned_nodes_meta
        if about.is_finalized and updates:
            chosen = is_cached & (tree_ids == tree)
            new_ids[chosen] = np.array([x.new_node_id for x in updates])[node_ids[chosen]]
            change[chosen] = np.array([list(x.logit_change) for x in updates])[node_ids[chosen]]
    return new_ids, change


def _explain(walker: _Walker) -> Any:
    """Returns the serialized `DebugOutput` of each example."""
    forest, logits = walker.forest, walker.forest.logits[:, 0]
    if not len(forest.roots):
        raise ValueError("There is no tree to explain yet. Train the model for more steps.")
    # Each list gets a row for each level of each tree. The bias comes first, and has no feature.
    features = [np.zeros(walker.batch_size, np.int32)]
    sums = [np.full(walker.batch_size, forest.weights[0] * logits[0])]
    has_moved = [np.ones(walker.batch_size, bool)]
    total = np.zeros(walker.batch_size, np.float32)
    for root, weight in zip(forest.roots, forest.weights, strict=True):
        nodes = np.full(walker.batch_size, root, np.intp)
        below = walker.step(nodes)
        while not np.array_equal(below, nodes):
            features.append(forest.features[nodes])
            sums.append(weight * logits[below] + total)
            has_moved.append(below != nodes)
            nodes, below = below, walker.step(below)
        if root == 0 or forest.children[root, 0] != root:  # Only the first tree has a bias.
            total = total + weight * logits[nodes]

    serialized = []
    for ids, path, kept in zip(*map(np.transpose, (features, sums, has_moved)), strict=True):
        output = messages.DebugOutput(
            feature_ids=ids[kept][1:].tolist(), logits_path=path[kept].tolist()
        )
        serialized.append(output.SerializeToString())
    return np.array(serialized, object)
