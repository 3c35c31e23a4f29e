"""The kernels that change an ensemble: they centre its bias, add a layer, and prune a tree."""

import enum
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from estimator_kit.compat.boosted_trees import ensembles, messages, splits, store
from estimator_kit.compat.boosted_trees.ensembles import Forest

_SETTLED = np.float32(0.01)
"""The bias is centred once a step changes it by no more than this share."""


class _Pruning(enum.IntEnum):
    """Says when splits with a negative gain are dropped."""

    NEVER = 0
    AT_ONCE = 1
    WHEN_FINISHED = 2


class _Split(NamedTuple):
    """A way to split a leaf. `left` and `right` are added to its logit."""

    node: Any
    feature: Any
    gain: Any
    threshold: Any
    left: Any
    right: Any


def boosted_trees_center_bias(
    tree_ensemble_handle: Any, mean_gradients: Any, mean_hessians: Any, l1: Any, l2: Any
) -> tf.Tensor:
    """Takes one Newton step for the first tree's root. Returns whether it needs another."""
    stamp, message = store.read(tree_ensemble_handle, ensembles.STAMP, ensembles.MESSAGE)
    message, goes_on = tf.numpy_function(
        _centre, [message, mean_gradients, mean_hessians, l1, l2], [tf.string, tf.bool]
    )
    update = store.write(tree_ensemble_handle, ensembles.fields_of(stamp + 1, message))
    with tf.control_dependencies([update]):
        return tf.reshape(goes_on, [])


def boosted_trees_update_ensemble(
    tree_ensemble_handle: Any,
    feature_ids: Any,
    node_ids: list[Any],
    gains: list[Any],
    thresholds: list[Any],
    left_node_contribs: list[Any],
    right_node_contribs: list[Any],
    max_depth: Any,
    learning_rate: Any,
    pruning_mode: int,
) -> Any:
    """Returns an op that gives each node its best split. Each feature has a tensor in a list."""

    def update(message: bytes, max_depth: Any, ids: Any, counts: Any, *candidates: Any) -> Any:
        ensemble = messages.TreeEnsemble.FromString(message)
        best = _best_of_each_node(ids, counts, *candidates)
        _add_layer(ensemble, best, max_depth, _Pruning(pruning_mode))
        return ensemble.SerializeToString()

    stamp, message, *forest = store.read(
        tree_ensemble_handle, ensembles.STAMP, ensembles.MESSAGE, *ensembles.FOREST
    )
    counts = tf.concat(tf.shape_n(node_ids), 0)
    candidates = [tf.concat(each, 0) for each in (node_ids, gains, thresholds)]
    for logits in (left_node_contribs, right_node_contribs):
        candidates.append(learning_rate * tf.concat(logits, 0)[:, 0])
    inputs = [message, max_depth, feature_ids, counts, *candidates]
    message = tf.numpy_function(update, inputs, tf.string)
    fields = ensembles.fields_of(stamp + 1, message, earlier=Forest(*forest))
    return store.write(tree_ensemble_handle, fields)


def _centre(message: bytes, gradients: Any, hessians: Any, l1: Any, l2: Any) -> tuple[bytes, Any]:
    ensemble = messages.TreeEnsemble.FromString(message)
    (step,), _ = splits.logit_and_gain(gradients.ravel()[:1], hessians.ravel()[:1], l1, l2)
    is_first = not ensemble.trees
    if is_first:
        _add_tree(ensemble)
    leaf = ensemble.trees[0].nodes[0].leaf
    bias = np.float32(leaf.scalar)
    leaf.scalar = float(bias + step)
    with np.errstate(all="ignore"):
        goes_on = is_first or abs(step / bias) > _SETTLED
    return ensemble.SerializeToString(), np.bool_(goes_on)


def _best_of_each_node(
    feature_ids: Any, counts: Any, nodes: Any, gains: Any, *details: Any
) -> list[_Split]:
    """Chooses among the candidates, of which each feature has `counts` in a row."""
    if not len(nodes):
        return []
    # The tables have a row for each node and a column for each feature.
    node_ids, rows = np.unique(nodes, return_inverse=True)
    columns = np.repeat(np.arange(len(counts)), counts)
    places = np.full([len(node_ids), len(counts)], -1)
    places[rows, columns] = np.arange(len(nodes))
    table = np.where(places >= 0, np.nan_to_num(gains, nan=-1e38)[places], np.float32("nan"))
    best = splits.best_columns(table, feature_ids)
    chosen = places[np.arange(len(node_ids)), best]
    fields = [node_ids, feature_ids[best], *(each[chosen] for each in (gains, *details))]
    return [_Split(*values) for values in zip(*(each.tolist() for each in fields), strict=True)]


def _add_tree(ensemble: Any) -> None:
    """Adds a tree of one leaf. Its weight is 1, as the learning rate is part of the logits."""
    ensemble.trees.add().nodes.add().leaf.SetInParent()
    ensemble.tree_weights.append(1)
    ensemble.tree_metadata.add()


def _add_layer(ensemble: Any, best: list[_Split], max_depth: int, pruning: _Pruning) -> None:
    """Splits leaves of the last tree, and begins the next tree if that finishes it."""
    if not ensemble.trees:
        _add_tree(ensemble)
    tree, about, progress = (
        ensemble.trees[-1],
        ensemble.tree_metadata[-1],
        ensemble.growing_metadata,
    )
    progress.num_layers_attempted += 1
    follows_a_whole_tree = len(ensemble.trees) == 1 or ensemble.tree_metadata[-2].is_finalized
    if follows_a_whole_tree and len(tree.nodes) == 1:
        progress.num_trees_attempted += 1

    if pruning == _Pruning.AT_ONCE:
        best = [split for split in best if not split.gain < 0]
    if not best:
        return  # The next batch tries the same nodes again.
    progress.last_layer_node_start = len(tree.nodes)
    for split in best:
        _split_leaf(tree, split)
    progress.last_layer_node_end = len(tree.nodes)
    about.num_layers_grown += 1
    if about.num_layers_grown >= max_depth:
        about.is_finalized = True
        if pruning == _Pruning.WHEN_FINISHED:
            _prune(tree, about)
        _add_tree(ensemble)
        progress.last_layer_node_start, progress.last_layer_node_end = 0, 1


def _split_leaf(tree: Any, split: _Split) -> None:
    node = tree.nodes[split.node]
    logit = node.leaf.scalar
    if split.node != 0 or logit != 0:
        node.metadata.original_leaf.scalar = logit
    node.metadata.gain = split.gain
    rule = node.bucketized_split
    rule.feature_id, rule.threshold = split.feature, split.threshold
    rule.left_id, rule.right_id = len(tree.nodes), len(tree.nodes) + 1
    for change in (split.left, split.right):
        tree.nodes.add().leaf.scalar = logit + change  # The field rounds it to 32 bits.


def _prune(tree: Any, about: Any) -> None:
    """Undoes the splits that lose, from the leaves up, and records what became of each node."""
    nodes = tree.nodes
    removed = _collapse_losing_splits(nodes)
    if not removed:
        return
    kept = [number for number in range(len(nodes)) if number not in removed]
    new_ids = {old: new for new, old in enumerate(kept)}
    for number in range(len(nodes)):
        successor, change = number, np.float32(0)
        while successor in removed:
            successor, step = removed[successor]
            change += step
        about.post_pruned_nodes_meta.add(
            new_node_id=new_ids[successor], logit_change=[float(change)]
        )
    for number in sorted(removed, reverse=True):
        del nodes[number]
    for node in nodes:
        if node.HasField("bucketized_split"):
            rule = node.bucketized_split
            rule.left_id, rule.right_id = new_ids[rule.left_id], new_ids[rule.right_id]


def _collapse_losing_splits(nodes: Any) -> dict[int, tuple[int, Any]]:
    """Makes leaves of them. Returns each orphan's parent, and how far that one's logit is above."""
    removed = {}
    for number in reversed(range(len(nodes))):  # Children come after their parent.
        node = nodes[number]
        if node.HasField("leaf") or not node.metadata.gain < 0:
            continue
        children = (node.bucketized_split.left_id, node.bucketized_split.right_id)
        if all(nodes[child].HasField("leaf") for child in children):
            node.leaf.scalar = node.metadata.original_leaf.scalar
            node.ClearField("metadata")
            for child in children:
                removed[child] = number, np.float32(node.leaf.scalar - nodes[child].leaf.scalar)
    return removed
