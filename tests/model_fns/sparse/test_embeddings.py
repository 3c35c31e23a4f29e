"""Networks with ids, and their sparse updates, against NumPy, dense updates and one device."""

import functools

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

import model_fns
from estimator_kit import UsageError
from model_fns import networks, optimizers
from tests import support
from tests.model_fns.support import build, trained

_random = np.random.default_rng(0)
COUNTS = {"ids/user é": 50, "ids/tags": 9, "crosses/a+b": 7}
FEATURES = {
    "inputs": _random.normal(size=(48, 2)).astype(np.float32),
    "ids/user é": _random.integers(0, 40, 48, np.int32),
    "ids/tags": _random.integers(1, 9, (48, 3), np.int32),
    "ids/tags_mask": np.float32(np.arange(3) < _random.integers(0, 4, (48, 1))),
    "crosses/a+b": _random.integers(0, 7, 48, np.int32),
}
LABELS = _random.integers(0, 3, 48)
WIDE_DEEP = functools.partial(networks.wide_deep, id_counts=COUNTS, hidden_units=[4])
PARAMS = {"use_tpu": False}


def steps(network, optimizer, batches):
    """Returns the variables before the first step and after each, from a plain session."""
    with tf.Graph().as_default(), tf.Session() as session:
        tf.set_random_seed(0)
        tf.train.create_global_step()
        ids = tf.placeholder(tf.int32, [len(batches[0])])
        model_fn = build(network, optimizer, model_fns.Regression(2))
        spec = model_fn(ids, tf.ones([len(batches[0]), 2]), support.Modes.TRAIN, PARAMS)
        session.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
        variables = {each.op.name: each for each in tf.global_variables()}
        found = [session.run(variables)]
        for batch in batches:
            session.run(spec.train_op, {ids: batch})
            found.append(session.run(variables))
    return found


def looked_up(ids):
    return model_fns.embed(ids, "t", 3, 2, stddev=0) + tf.get_variable("b", initializer=[0.1, 2.0])


def gathered(ids):
    table = tf.get_variable("t/plain", [3, 2], initializer=tf.zeros_initializer())
    return tf.gather(table, ids) + tf.get_variable("b", initializer=[0.1, 2.0])


@pytest.mark.parametrize(
    "optimizer",
    [
        optimizers.sgd(0.1),
        optimizers.momentum(0.1),
        optimizers.momentum(0.1, nesterov=True),
        optimizers.adagrad(0.1),
        optimizers.rmsprop(0.1, momentum=0.5),
        optimizers.adam(0.1),
        optimizers.adamw(0.1, weight_decay=0.5),
        optimizers.nadam(0.1),
        optimizers.adafactor(0.1),
        optimizers.with_clipping(optimizers.sgd(0.1), 0.1),
        optimizers.with_microbatches(optimizers.adam(0.1), 2),
        optimizers.with_moving_average(optimizers.adam(0.1), 0.5),
        optimizers.with_frozen(optimizers.adam(0.1), "^b"),
        optimizers.with_frozen(optimizers.adam(0.1), "^t/"),
    ],
)
def test_with_every_row_in_use_an_update_is_the_dense_one(optimizer):
    batches = [[0, 1, 2, 2], [1, 0, 2, 1], [2, 0, 0, 1]]
    sparse, dense = (steps(network, optimizer, batches)[-1] for network in (looked_up, gathered))
    for name in [x for x in dense if x in ("b", "t/plain") or x.endswith("Average")]:
        found = sparse[name.replace("plain", "sparse_rows")]
        np.testing.assert_allclose(found, dense[name], atol=1e-5, err_msg=name)


def test_adam_leaves_alone_the_rows_that_a_step_does_not_use():
    batches = [[0, 1, 1, 1], [1, 1, 1, 1], [0, 0, 1, 0]]
    found = steps(lambda x: model_fns.embed(x, "t", 3, 2), optimizers.adam(0.1), batches)
    table = np.float64(found[0]["t/sparse_rows"])
    mean, squares = np.zeros((2, 3, 2))
    for step, batch in enumerate(batches, 1):
        for row in set(batch):
            gradient = batch.count(row) * (table[row] - 1) / 4
            mean[row] += 0.1 * (gradient - mean[row])
            squares[row] += 0.001 * (gradient**2 - squares[row])
            rate = 0.1 * np.sqrt(1 - 0.999**step) / (1 - 0.9**step)
            table[row] -= rate * mean[row] / np.sqrt(squares[row])
        np.testing.assert_allclose(found[step]["t/sparse_rows"], table, atol=1e-4)


def test_no_op_of_a_step_is_as_large_as_the_table(graph):
    optimizer = optimizers.with_clipping(optimizers.adamw(0.1), 1.0)
    network = functools.partial(networks.wide_deep, id_counts={"user": 12345})
    tf.train.create_global_step()
    batch = {"user": tf.zeros([4], tf.int32)}, tf.zeros([4], tf.int32)
    spec = build(network, optimizer)(*batch, support.Modes.TRAIN, PARAMS)
    nodes = tf.graph_util.extract_sub_graph(graph.as_graph_def(), [spec.train_op.name]).node
    outputs = [x for node in nodes for x in graph.get_operation_by_name(node.name).outputs]
    assert not [x.name for x in outputs if x.shape.rank and x.shape[0] == 12345]


@pytest.mark.parametrize(
    ("device", "microbatches"),
    [("virtual://8", 2), pytest.param("pjrt://cpu:2", 1, marks=support.needs_pjrt)],
)
def test_several_cores_learn_the_weights_of_one(tmp_path, device, microbatches):
    plain = optimizers.with_clipping(optimizers.adamw(0.01, epsilon=1e-4), 0.5)
    split = optimizers.with_microbatches(plain, microbatches)
    settings = {"arrays": (FEATURES, LABELS), "steps": 5, "iterations_per_loop": 3}
    before, after = trained(build(WIDE_DEEP, plain), tmp_path / "one", **settings)
    trained(build(WIDE_DEEP, split), tmp_path / "all", device, **settings)
    support.assert_same_checkpoints(tmp_path / "one", tmp_path / "all")
    users, tags = "wide/ids/user.20..e9./sparse_rows", "deep/embeddings/ids/tags/sparse_rows"
    moved = np.flatnonzero((before[users] != after[users]).any(axis=1))
    np.testing.assert_array_equal(moved, np.unique(FEATURES["ids/user é"]))
    np.testing.assert_array_equal(before[tags][0], after[tags][0])  # It only pads.


def test_wide_deep_computes_what_numpy_does(graph):
    outputs = WIDE_DEEP({name: tf.constant(x) for name, x in FEATURES.items()}, 3)
    random = np.random.default_rng(1)
    with tf.Session() as session:
        weights = {x.op.name: random.normal(size=x.shape) for x in tf.global_variables()}
        for variable in tf.global_variables():
            variable.load(weights[variable.op.name], session)
        found = session.run(outputs)

    def rows(scope, name, feature):
        return weights[f"{scope}/{name}/sparse_rows"][FEATURES[feature]]

    mask, numbers = FEATURES["ids/tags_mask"][..., None], FEATURES["inputs"]
    wide = weights["wide/bias"] + numbers @ weights["wide/dense/kernel"]
    wide += rows("wide", "crosses/a..b", "crosses/a+b")
    wide += rows("wide", "ids/user.20..e9.", "ids/user é")
    wide += (mask * rows("wide", "ids/tags", "ids/tags")).sum(1)
    tags = (mask * rows("deep/embeddings", "ids/tags", "ids/tags")).sum(1) / mask.sum(1).clip(1)
    x = np.hstack([numbers, tags, rows("deep/embeddings", "ids/user.20..e9.", "ids/user é")])
    x = np.maximum(x @ weights["deep/dense/kernel"] + weights["deep/dense/bias"], 0)
    deep = x @ weights["deep/dense_1/kernel"] + weights["deep/dense_1/bias"]
    np.testing.assert_allclose(found, wide + deep, atol=1e-4)


def test_mlp_embeds_ids_and_crosses(graph):
    features = {name: tf.constant(x) for name, x in FEATURES.items()}
    networks.mlp(features, 3, id_counts=COUNTS, embedding_size=5)
    assert tf.global_variables("dense/kernel")[0].shape[0] == 2 + 3 * 5


@pytest.mark.parametrize(
    ("network", "message"),
    [
        (networks.mlp, "without the number of ids"),
        (networks.wide_deep, "without the number of ids"),
        (networks.template_cnn, "use wide_deep or mlp"),
        (functools.partial(networks.mlp, id_counts={"usr": 3}), "id_counts names 'usr'"),
        (functools.partial(networks.mlp, id_counts={**COUNTS, "inputs": 3}), "whole numbers"),
    ],
)
def test_ids_are_never_taken_for_numbers(graph, network, message):
    with pytest.raises(UsageError, match=message):
        network({name: tf.constant(x) for name, x in FEATURES.items()}, 3)


def test_an_id_outside_the_table_is_refused():
    with pytest.raises(tf.errors.InvalidArgumentError, match="'t' has an id outside 0 to 2"):
        steps(looked_up, optimizers.sgd(0.1), [[0, 3]])
