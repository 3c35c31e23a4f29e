"""Calls the ops of the boosted trees directly, and records digests of their exact results."""

import hashlib

import numpy as np
import recording
import tensorflow as tf
from recording import case
from tensorflow.python.ops import boosted_trees_ops as ops
from tensorflow.python.ops import resources


def digest(values):
    parts = [x if isinstance(x, bytes) else np.asarray(x) + 0 for x in tf.nest.flatten(values)]
    data = [x if isinstance(x, bytes) else str(x.shape).encode() + x.tobytes() for x in parts]
    return hashlib.sha256(b"".join(data)).hexdigest()[:12]


def start():
    session = tf.Session()
    session.run(resources.initialize_resources(resources.shared_resources()))
    return session


def grow(pruning, l1=0.0, l2=0.0, complexity=0.0, min_weight=0.0, scale=1.0):
    """Fits squared errors, on batches that overlap so that their cached nodes differ in age."""
    state = np.random.RandomState(1)
    buckets = state.randint(0, 5, [4, 90]).astype(np.int32)
    buckets[3] = buckets[1]  # These two always tie.
    buckets[2, :5] = 5  # A bucket too many counts for the next node.
    labels = np.float32(buckets[0] * (buckets[1] > 2) + state.normal(size=90))[:, None]
    cache = [np.zeros([90, 1], np.float32), np.zeros(90, np.int32), np.full(90, -1, np.int32)]

    features = [tf.placeholder(tf.int32, [None]) for _ in buckets]
    trees, nodes = tf.placeholder(tf.int32, [None]), tf.placeholder(tf.int32, [None])
    gradients = tf.placeholder(tf.float32, [None, 1])
    hessians = tf.fill(tf.shape(gradients), 0.25)
    ensemble = ops.TreeEnsemble("trees")
    handle, states = ensemble.resource_handle, ensemble.get_states()
    centre = ops.center_bias(handle, gradients, hessians, l1, l2)
    onward = ops.training_predict(handle, trees, nodes, features, 1)
    sums = ops.make_stats_summary(nodes, gradients, hessians, features, 8, 5)
    best = ops.calculate_best_gains_per_feature(
        states[-1], tf.unstack(sums[::-1]), l1, l2, complexity, min_weight, 8
    )
    update = ops.update_ensemble(handle, [3, 2, 1, 0], *best, 3, 0.3, pruning)
    stored, logits = ensemble.serialize(), ops.predict(handle, features, 1)

    session, history = start(), []
    history.append(session.run(logits, dict(zip(features, buckets))))
    history += [session.run(centre, {gradients: [[x * scale]]}) for x in (-0.3, 0.1, 0.001)]
    for _ in range(14):
        rows = state.permutation(90)[:50]
        feed = dict(zip(features, buckets[:, rows]))
        found = session.run(onward, {**feed, trees: cache[1][rows], nodes: cache[2][rows]})
        cache[0][rows] += found.partial_logits
        cache[1][rows], cache[2][rows] = found.tree_ids, found.node_ids
        errors = cache[0][rows] - labels[rows] * np.float32(scale)
        feed.update({nodes: found.node_ids, gradients: errors})
        history.append([found, session.run([states, sums, best, update], feed)[:-1]])
        history.append(session.run([stored, logits], feed))
    explained = session.run(ops.example_debug_outputs(handle, features, 1), feed)
    return [digest(each) for each in history] + [digest(list(explained))]


@case
def growing():
    return grow(ops.PruningMode.NO_PRUNING)


@case
def growing_with_tiny_gains():
    return grow(ops.PruningMode.NO_PRUNING, scale=1e-8)


@case
def pruning_at_once():
    return grow(ops.PruningMode.PRE_PRUNING, l1=0.25, l2=1.0, complexity=8.0, min_weight=2.0)


@case
def pruning_when_finished():
    return grow(ops.PruningMode.POST_PRUNING, l2=0.5, complexity=15.0)


@case
def quantiles():
    state, found = np.random.RandomState(2), []
    values = [tf.placeholder(tf.float32, [None]) for _ in range(3)]
    weights = tf.placeholder(tf.float32, [None])
    for epsilon, size, count in [(0.01, 5000, 6), (0.3, 700, 30), (0.1, 3, 2), (0.1, 0, 1)]:
        sketch = ops.QuantileAccumulator(epsilon, 3, int(1 / epsilon))
        handle, boundaries = sketch.resource_handle, sketch.get_bucket_boundaries()
        add = sketch.add_summaries(values, weights)
        endings = [
            sketch.flush(),
            ops.quantile_flush(handle, 7, generate_quantiles=True),
            tf.raw_ops.BoostedTreesFlushQuantileSummaries(
                quantile_stream_resource_handle=handle, num_features=3
            ),
        ]
        buckets = ops.boosted_trees_bucketize([2 * each for each in values], boundaries)
        session = start()
        for ending in endings if size else endings[:1]:  # 1.15 aborts at quantiles of nothing.
            for _ in range(count):
                data = [state.normal(size=size), state.poisson(20, size), state.pareto(1, size)]
                feed = {**dict(zip(values, data)), weights: state.randint(0, 9, size) / 4}
                session.run(add, feed)
            result = session.run(ending) or []
            found.append(digest([result, session.run([boundaries, buckets], feed)]))
    return found


if __name__ == "__main__":
    recording.main(__name__)
